CREATE TABLE episodes (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    id uuid NOT NULL,
    environment_id uuid NOT NULL,
    version integer NOT NULL,
    adapter_id uuid,
    -- The canary that it is evidence for, and whether the canary plays it.
    canary_id uuid,
    by_canary boolean NOT NULL,
    group_name text,
    temperature real NOT NULL,
    source text NOT NULL,
    -- These two are JSON, kept as text like a definition.
    goal text NOT NULL,
    metadata text,
    steps integer NOT NULL DEFAULT 0,
    -- Sums over its steps, by which a job knows what it can take on.
    choices integer NOT NULL DEFAULT 0,
    bytes bigint NOT NULL DEFAULT 0,
    tokens bigint NOT NULL DEFAULT 0,
    -- The digest of its steps so far.
    history text,
    reward double precision,
    total_reward double precision NOT NULL DEFAULT 0,
    updated_at timestamptz NOT NULL DEFAULT now(),
    ended_at timestamptz,
    -- Training can compare it with others.
    learnable boolean NOT NULL GENERATED ALWAYS AS (
        ended_at IS NOT NULL AND steps > 0 AND source = 'live' AND temperature > 0 AND group_name IS NOT NULL
    ) STORED,
    PRIMARY KEY (tenant_id, id),
    FOREIGN KEY (tenant_id, environment_id) REFERENCES environments
);
CREATE INDEX ON episodes (tenant_id, environment_id, id);
CREATE INDEX ON episodes (tenant_id, environment_id, group_name, id);
CREATE INDEX ON episodes (tenant_id, canary_id) WHERE canary_id IS NOT NULL;

CREATE TABLE episode_steps (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    episode_id uuid NOT NULL,
    number integer NOT NULL,
    -- These three are JSON.
    turn text NOT NULL,
    permitted text NOT NULL,
    answer text NOT NULL,
    -- One for each permitted action, and the place of the one that was taken.
    logits real[] NOT NULL,
    chosen integer NOT NULL,
    -- `q`, as 16-bit floats.
    vector bytea NOT NULL,
    latency_ms real NOT NULL,
    reward double precision,
    PRIMARY KEY (tenant_id, episode_id, number),
    FOREIGN KEY (tenant_id, episode_id) REFERENCES episodes ON DELETE CASCADE
);
ALTER TABLE episode_steps ALTER vector SET STORAGE EXTERNAL;

DO $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY ARRAY['episodes', 'episode_steps']
    LOOP
        EXECUTE format('ALTER TABLE %I ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY', name);
        EXECUTE format('CREATE POLICY own_rows ON %I USING (tenant_id = current_tenant())', name);
        EXECUTE format('GRANT SELECT, INSERT, DELETE ON %I TO dyad_service', name);
    END LOOP;
END $$;
GRANT UPDATE ON episodes TO dyad_service;
GRANT UPDATE (reward) ON episode_steps TO dyad_service;
