ALTER TABLE tenants
    -- JSON. What it leaves out has its default.
    ADD limits text NOT NULL DEFAULT '{}',
    ADD retention_days integer,
    ADD store_text boolean NOT NULL DEFAULT true,
    -- A deleted tenant keeps this row, without its name, so that its id is never used again.
    ADD deleted_at timestamptz,
    -- When the registry next deletes what has expired. Null once a deleted tenant is gone.
    ADD tidy_at timestamptz DEFAULT now(),
    -- Retention has been through the log up to this decision.
    ADD trimmed_to uuid NOT NULL DEFAULT '00000000-0000-0000-0000-000000000000';
CREATE INDEX ON tenants (tidy_at);
CREATE INDEX ON replies (tenant_id, created_at);
GRANT UPDATE ON tenants TO dyad_service;
CREATE POLICY scheduling ON tenants FOR SELECT
USING (current_setting('dyad.scheduling', true) = 'on');

ALTER TABLE api_keys
    ADD scopes text[] NOT NULL DEFAULT '{decide,feedback,read,write,admin}',
    -- The name of the only environment that it reaches.
    ADD environment text,
    ADD expires_at timestamptz,
    ADD rotated boolean NOT NULL DEFAULT false;

-- The digests of what it has put in the blob store, even in attempts that published nothing.
ALTER TABLE jobs ADD blobs text[] NOT NULL DEFAULT '{}';

CREATE TABLE users (
    tenant_id uuid NOT NULL DEFAULT current_tenant() REFERENCES tenants,
    id uuid NOT NULL,
    email text NOT NULL,
    -- The digest of the address, by which a sign-in finds the row.
    hash text NOT NULL,
    role text NOT NULL,
    -- Argon2id. Null until the user has chosen one.
    password text,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant_id, id),
    UNIQUE (hash, tenant_id)
);

-- A sign-in link becomes a session when it is used.
ALTER TABLE sign_in_links RENAME TO sessions;
ALTER TABLE sessions
    ALTER key_hash DROP NOT NULL,
    ADD user_id uuid,
    ADD is_link boolean NOT NULL DEFAULT true,
    -- It began with a link, and no password has been chosen in it.
    ADD by_link boolean NOT NULL DEFAULT true,
    ADD FOREIGN KEY (tenant_id, user_id) REFERENCES users ON DELETE CASCADE,
    ADD CHECK ((key_hash IS NULL) <> (user_id IS NULL));
CREATE INDEX ON sessions (tenant_id, expires_at);

CREATE TABLE audit (
    tenant_id uuid NOT NULL DEFAULT current_tenant() REFERENCES tenants,
    id uuid NOT NULL,
    actor text NOT NULL,
    actor_name text NOT NULL,
    operation text NOT NULL,
    path text NOT NULL,
    request_id uuid NOT NULL,
    -- These two are added when the request has been answered.
    status integer,
    note text,
    PRIMARY KEY (tenant_id, id)
);

CREATE TABLE usage (
    tenant_id uuid NOT NULL,
    day date NOT NULL,
    requests bigint NOT NULL,
    refused bigint NOT NULL,
    decisions bigint NOT NULL,
    tokens bigint NOT NULL,
    PRIMARY KEY (tenant_id, day)
);

-- What was last measured, and an estimate of what has been written since.
CREATE TABLE storage (
    tenant_id uuid PRIMARY KEY DEFAULT current_tenant(),
    bytes bigint NOT NULL,
    measured_at timestamptz NOT NULL DEFAULT 'epoch',
    measuring_seconds double precision NOT NULL DEFAULT 0,
    -- When something was last deleted, if that was after the measurement began.
    deleted_at timestamptz
);

-- What remains to be done about a deleted environment, or without one, about a deleted tenant.
CREATE TABLE deletions (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    id uuid NOT NULL,
    environment_id uuid,
    -- An inline question that is asked again has the same environment's id.
    decisions_before uuid NOT NULL,
    -- Digests, for the caches and the blob store.
    definitions text[] NOT NULL,
    blobs text[] NOT NULL,
    -- It is gone through again later, for what requests under way have added.
    passes integer NOT NULL DEFAULT 0,
    due_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant_id, id)
);

DO $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY ARRAY['users', 'audit', 'usage', 'storage', 'deletions']
    LOOP
        EXECUTE format('ALTER TABLE %I ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY', name);
        EXECUTE format('CREATE POLICY own_rows ON %I USING (tenant_id = current_tenant())', name);
        EXECUTE format('GRANT SELECT, INSERT, DELETE ON %I TO dyad_service', name);
    END LOOP;
END $$;
GRANT UPDATE ON users, usage, storage, deletions TO dyad_service;
GRANT UPDATE (status, note) ON audit TO dyad_service;
GRANT UPDATE (previous_id) ON promotions TO dyad_service;
GRANT DELETE ON api_keys, environments, versions, actions, encodings, decisions, allowed_sets,
    decision_keys, state_vectors, jobs, adapters, promotions, canaries, upkeep, replies TO dyad_service;

CREATE POLICY presented_key ON users FOR SELECT
USING (hash = current_setting('dyad.key_hash', true));
CREATE POLICY answered_once ON audit AS RESTRICTIVE FOR UPDATE USING (status IS NULL) WITH CHECK (true);
CREATE POLICY kept ON audit AS RESTRICTIVE FOR DELETE
USING (EXISTS (SELECT FROM tenants WHERE deleted_at IS NOT NULL));
-- One statement counts for all tenants. These two hold no tenant's text.
CREATE POLICY metering ON usage USING (current_setting('dyad.metering', true) = 'on');
CREATE POLICY metering ON storage USING (current_setting('dyad.metering', true) = 'on');

CREATE OR REPLACE FUNCTION note_change() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    tenant uuid := coalesce(NEW.tenant_id, OLD.tenant_id);
BEGIN
    DELETE FROM changes WHERE (tenant_id, made_by) IN (
        SELECT tenant_id, made_by FROM changes WHERE tenant_id = tenant FOR UPDATE SKIP LOCKED);
    INSERT INTO changes (tenant_id) VALUES (tenant);
    RETURN NULL;
END $$;

CREATE TRIGGER changed AFTER UPDATE OF limits, retention_days, store_text, deleted_at ON tenants
FOR EACH ROW EXECUTE FUNCTION note_change();
CREATE TRIGGER changed AFTER UPDATE OR DELETE ON users FOR EACH ROW EXECUTE FUNCTION note_change();
CREATE TRIGGER ended AFTER DELETE ON sessions FOR EACH ROW
WHEN (NOT OLD.is_link AND OLD.expires_at > now()) EXECUTE FUNCTION note_change();
CREATE TRIGGER deleted AFTER DELETE ON environments FOR EACH ROW EXECUTE FUNCTION note_change();

-- Measuring takes at most a hundredth of the time, or after a deletion, a twentieth.
CREATE FUNCTION next_measurement(stored storage) RETURNS timestamptz LANGUAGE sql STABLE
RETURN stored.measured_at + make_interval(secs => CASE
    WHEN stored.deleted_at IS NULL THEN 3600 + 100 * stored.measuring_seconds
    ELSE 2 + 20 * stored.measuring_seconds
END);
