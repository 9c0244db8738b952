-- Every query runs as `dyad_service` in a transaction that has set `dyad.tenant`. Each table has
-- `tenant_id` in all its keys, because constraint checks do not pass through row-level security.

DO $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_roles WHERE rolname = 'dyad_service') THEN
        CREATE ROLE dyad_service NOLOGIN;
    END IF;
    GRANT dyad_service TO CURRENT_USER;
EXCEPTION
    -- Roles belong to the whole server: an administrator or another database may have been first.
    WHEN duplicate_object OR unique_violation OR insufficient_privilege THEN NULL;
END $$;

-- After a transaction ends, its settings read as '' and not as null.
CREATE FUNCTION current_tenant() RETURNS uuid LANGUAGE sql STABLE
RETURN nullif(current_setting('dyad.tenant', true), '')::uuid;

CREATE TABLE tenants (
    tenant_id uuid PRIMARY KEY DEFAULT current_tenant(),
    name text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE api_keys (
    tenant_id uuid NOT NULL DEFAULT current_tenant() REFERENCES tenants,
    hash text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (hash, tenant_id)
);

CREATE TABLE environments (
    tenant_id uuid NOT NULL DEFAULT current_tenant() REFERENCES tenants,
    id uuid NOT NULL,
    name text COLLATE "C" NOT NULL,
    served_version integer,
    PRIMARY KEY (tenant_id, id),
    UNIQUE (tenant_id, name)
);

CREATE TABLE versions (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    environment_id uuid NOT NULL,
    version integer NOT NULL,
    -- JSON, kept as text: `jsonb` reorders keys and refuses NUL.
    definition text NOT NULL,
    digest text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant_id, environment_id, version),
    FOREIGN KEY (tenant_id, environment_id) REFERENCES environments
);

ALTER TABLE environments ADD FOREIGN KEY (tenant_id, id, served_version) REFERENCES versions;

-- Every action that an environment ever had, under its last name.
CREATE TABLE actions (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    environment_id uuid NOT NULL,
    id uuid NOT NULL,
    name text NOT NULL,
    named_in_version integer NOT NULL,
    PRIMARY KEY (tenant_id, environment_id, id),
    FOREIGN KEY (tenant_id, environment_id) REFERENCES environments
);

-- Each environment's latest version, and how far its encoding is. It holds no tenant's text.
CREATE TABLE encodings (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    environment_id uuid NOT NULL,
    version integer NOT NULL,
    actions_done integer NOT NULL DEFAULT 0,
    actions_total integer NOT NULL,
    -- The model and the life of Redis that the vectors were stored for. Null until they are.
    epoch text,
    error text,
    due_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant_id, environment_id),
    FOREIGN KEY (tenant_id, environment_id, version) REFERENCES versions
);

-- Ids begin with their time, so ranges of ids are days.
CREATE TABLE decisions (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    id uuid NOT NULL,
    environment_id uuid NOT NULL,
    version integer NOT NULL,
    features text NOT NULL,
    allowed_digest text,
    action_id uuid NOT NULL,
    propensity double precision NOT NULL,
    -- JSON, kept as text like a definition.
    state text NOT NULL,
    answer text NOT NULL,
    metadata text,
    PRIMARY KEY (tenant_id, id)
) PARTITION BY RANGE (id);

CREATE TABLE allowed_sets (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    digest text NOT NULL,
    action_ids uuid[] NOT NULL,
    PRIMARY KEY (tenant_id, digest)
);

-- What makes a request safe to repeat. Unique across days, so it cannot be part of `decisions`.
CREATE TABLE decision_keys (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    decision_id uuid NOT NULL,
    environment_id uuid NOT NULL,
    external_id text,
    -- Of the state and the allowed actions.
    input_digest text NOT NULL,
    idempotency_key text,
    position integer NOT NULL,
    -- Of the whole request.
    request_digest text,
    PRIMARY KEY (tenant_id, decision_id)
);
CREATE UNIQUE INDEX ON decision_keys (tenant_id, environment_id, external_id)
WHERE external_id IS NOT NULL;
CREATE UNIQUE INDEX ON decision_keys (tenant_id, idempotency_key, position)
WHERE idempotency_key IS NOT NULL;

DO $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY ARRAY['tenants', 'api_keys', 'environments', 'versions', 'actions',
        'encodings', 'decisions', 'allowed_sets', 'decision_keys']
    LOOP
        EXECUTE format('ALTER TABLE %I ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY', name);
        EXECUTE format('CREATE POLICY own_rows ON %I USING (tenant_id = current_tenant())', name);
        EXECUTE format('GRANT SELECT, INSERT ON %I TO dyad_service', name);
    END LOOP;
END $$;

-- Versions and decisions are left out: they never change.
GRANT UPDATE ON environments, actions, encodings TO dyad_service;

-- The two reads that come before the tenant is known.
CREATE POLICY presented_key ON api_keys FOR SELECT
USING (hash = current_setting('dyad.key_hash', true));
CREATE POLICY scheduling ON encodings FOR SELECT
USING (current_setting('dyad.scheduling', true) = 'on');

-- A partition gets no grant and no policy, so it can be reached only through `decisions`.
CREATE FUNCTION create_decision_partition(day date) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER AS $$
DECLARE
    name text := 'decisions_' || to_char(day, 'YYYYMMDD');
    first_ms bigint := (day - date '1970-01-01') * 86400000::bigint;
BEGIN
    PERFORM pg_advisory_xact_lock(hashtext(name));
    IF NOT EXISTS (SELECT FROM pg_tables WHERE schemaname = current_schema() AND tablename = name) THEN
        EXECUTE format('CREATE TABLE %I (LIKE decisions INCLUDING DEFAULTS)', name);
        EXECUTE format('ALTER TABLE %I ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY', name);
        -- Attaching does not block the log's readers and writers, as `PARTITION OF` would.
        EXECUTE format('ALTER TABLE decisions ATTACH PARTITION %I FOR VALUES FROM (%L) TO (%L)', name,
            rpad(lpad(to_hex(first_ms), 12, '0'), 32, '0'),
            rpad(lpad(to_hex(first_ms + 86400000), 12, '0'), 32, '0'));
    END IF;
END $$;

DO $$
BEGIN
    EXECUTE format('ALTER FUNCTION create_decision_partition SET search_path = %I, pg_temp', current_schema());
END $$;
REVOKE ALL ON FUNCTION create_decision_partition FROM PUBLIC;
GRANT EXECUTE ON FUNCTION create_decision_partition TO dyad_service;
