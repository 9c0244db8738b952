-- A revoked key keeps its row, so that `dyad up` cannot add it again from its credentials file.
ALTER TABLE api_keys
    ADD id uuid NOT NULL DEFAULT gen_random_uuid(),
    ADD name text NOT NULL DEFAULT 'First key',
    -- The key's last characters.
    ADD hint text,
    ADD revoked_at timestamptz,
    ADD UNIQUE (tenant_id, id);
GRANT UPDATE ON api_keys TO dyad_service;

CREATE TABLE sign_in_links (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    hash text NOT NULL,
    -- The key that the session will stand for.
    key_hash text NOT NULL,
    expires_at timestamptz NOT NULL,
    PRIMARY KEY (hash, tenant_id),
    FOREIGN KEY (key_hash, tenant_id) REFERENCES api_keys
);

ALTER TABLE decisions ADD abstain boolean, ADD effort text, ADD confidence real, ADD latency_ms real;
-- A rewrite reaches every tenant's rows, where an update would reach none.
ALTER TABLE decisions
    ALTER abstain TYPE boolean USING (answer::json ->> 'abstain')::boolean,
    ALTER effort TYPE text USING answer::json ->> 'effort',
    ALTER confidence TYPE real USING round((answer::json ->> 'confidence')::numeric, 6),
    ALTER abstain SET NOT NULL,
    ALTER effort SET NOT NULL,
    ALTER confidence SET NOT NULL;

CREATE INDEX observations_labelled ON observations (tenant_id, environment_id, id) WHERE labelled;
CREATE INDEX observations_live ON observations (tenant_id, environment_id, id) WHERE origin = 'live';

-- Sums of the log's live decisions, for each minute, hour and day.
CREATE TABLE traffic (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    environment_id uuid NOT NULL,
    seconds integer NOT NULL,
    start timestamptz NOT NULL,
    abstained bigint NOT NULL,
    standard bigint NOT NULL,
    confidence double precision NOT NULL,
    latencies bigint[] NOT NULL,
    action_ids uuid[] NOT NULL,
    action_counts bigint[] NOT NULL,
    PRIMARY KEY (tenant_id, environment_id, seconds, start),
    FOREIGN KEY (tenant_id, environment_id) REFERENCES environments
);

-- The last decision that is in those sums.
CREATE TABLE traffic_marks (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    environment_id uuid NOT NULL,
    decision_id uuid NOT NULL DEFAULT '00000000-0000-0000-0000-000000000000',
    PRIMARY KEY (tenant_id, environment_id),
    FOREIGN KEY (tenant_id, environment_id) REFERENCES environments
);

DO $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY ARRAY['sign_in_links', 'traffic', 'traffic_marks']
    LOOP
        EXECUTE format('ALTER TABLE %I ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY', name);
        EXECUTE format('CREATE POLICY own_rows ON %I USING (tenant_id = current_tenant())', name);
        EXECUTE format('GRANT SELECT, INSERT, UPDATE, DELETE ON %I TO dyad_service', name);
    END LOOP;
END $$;

CREATE POLICY presented_key ON sign_in_links FOR SELECT
USING (hash = current_setting('dyad.key_hash', true));
