ALTER TABLE environments ADD adapter_id uuid;

ALTER TABLE decisions
    ADD source text,
    ADD state_digest text,
    ADD requested_effort text NOT NULL DEFAULT 'auto',
    -- The model's, for the action that was taken.
    ADD probability double precision,
    -- How much a label would be worth.
    ADD doubt double precision NOT NULL DEFAULT 0,
    -- The action of the system that Dyad shadowed.
    ADD incumbent_id uuid,
    -- The canary that the decision is evidence for, and whether the canary made it.
    ADD canary_id uuid,
    ADD by_canary boolean NOT NULL DEFAULT false,
    -- As the tenant wrote it, and from 0 to 1.
    ADD default_reward double precision[],
    ADD default_at timestamptz;

-- A rewrite reaches every tenant's rows, where an update would reach none.
ALTER TABLE decisions
    ALTER source TYPE text USING CASE metadata WHEN '{"source":"eval"}' THEN 'eval' ELSE 'live' END,
    ALTER state_digest TYPE text USING encode(sha256(convert_to(state, 'UTF8')), 'hex'),
    ALTER source SET NOT NULL,
    ALTER state_digest SET NOT NULL;

CREATE INDEX ON decisions (tenant_id, environment_id, id);
CREATE INDEX ON decisions (tenant_id, environment_id, default_at) WHERE default_at IS NOT NULL;

-- All that is learned from. A decision's row is a copy, so that it can outlive the log.
CREATE TABLE observations (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    -- The decision's, if there is one.
    id uuid NOT NULL,
    environment_id uuid NOT NULL,
    -- A decision's source, `example` or `log`.
    origin text NOT NULL,
    state text NOT NULL,
    state_digest text NOT NULL,
    allowed_digest text,
    -- Dyad's answer, and the action that the reward is for. They differ under a shadowed system.
    answer_id uuid,
    probability double precision,
    taken_id uuid,
    -- Null where the action was not drawn at random.
    propensity double precision,
    reward double precision,
    unit_reward double precision,
    by_default boolean NOT NULL DEFAULT false,
    -- With a null `label_id`: no action fits.
    labelled boolean NOT NULL,
    label_id uuid,
    -- Until then, decisions of the same age may still lack their default reward.
    settles_at timestamptz,
    canary_id uuid,
    by_canary boolean NOT NULL DEFAULT false,
    -- Whether the canary and the incumbent choose differently. Null until both were asked.
    differs boolean,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant_id, id),
    FOREIGN KEY (tenant_id, environment_id) REFERENCES environments
);
CREATE INDEX ON observations (tenant_id, environment_id, updated_at);
CREATE INDEX ON observations (tenant_id, environment_id, settles_at) WHERE settles_at IS NOT NULL;
CREATE INDEX ON observations (tenant_id, environment_id, state_digest);
CREATE INDEX ON observations (tenant_id, canary_id, id) WHERE canary_id IS NOT NULL;

-- Blocks of `q` as 16-bit floats. Any of them can be computed again.
CREATE TABLE state_vectors (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    environment_id uuid NOT NULL,
    state_digest text NOT NULL,
    -- The digest of the model and, for the language block, the prompt.
    block text NOT NULL,
    vector bytea NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant_id, environment_id, state_digest, block)
);
-- They do not compress, and trying takes time.
ALTER TABLE state_vectors ALTER vector SET STORAGE EXTERNAL;

CREATE TABLE jobs (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    id uuid NOT NULL,
    environment_id uuid NOT NULL,
    settings text NOT NULL,
    -- The job that this is the follow-up of.
    follows uuid,
    -- The adapter that this trains again, for another model.
    replaces uuid,
    status text NOT NULL DEFAULT 'queued',
    progress text,
    report text,
    error text,
    created_at timestamptz NOT NULL DEFAULT now(),
    finished_at timestamptz,
    PRIMARY KEY (tenant_id, id),
    FOREIGN KEY (tenant_id, environment_id) REFERENCES environments
);
CREATE INDEX ON jobs (tenant_id, environment_id, id);
CREATE INDEX ON jobs (tenant_id, follows) WHERE follows IS NOT NULL;

-- The jobs that have not ended. It holds no tenant's text.
CREATE TABLE job_queue (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    job_id uuid NOT NULL,
    environment_id uuid NOT NULL,
    follow_up boolean NOT NULL,
    -- The model that a worker must have, if it matters.
    features text,
    -- Moves back whenever one of the tenant's jobs starts.
    turn timestamptz NOT NULL DEFAULT now(),
    due_at timestamptz NOT NULL DEFAULT now(),
    -- Rises with each claim, so that a worker that lost its lease can write nothing.
    attempt integer NOT NULL DEFAULT 0,
    lease_until timestamptz,
    expired_leases integer NOT NULL DEFAULT 0,
    PRIMARY KEY (tenant_id, job_id),
    FOREIGN KEY (tenant_id, job_id) REFERENCES jobs
);

CREATE TABLE adapters (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    id uuid NOT NULL,
    -- Its own id, or that of the adapter that it stands in for under another model.
    lineage uuid NOT NULL,
    job_id uuid NOT NULL,
    version integer NOT NULL,
    features text NOT NULL,
    -- In the blob store: the adapter, and its held-out answer for each state that it learned from.
    digest text NOT NULL,
    held_out_digest text NOT NULL,
    -- It knows no observation that is newer.
    learned_until timestamptz NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant_id, id),
    UNIQUE (tenant_id, job_id),
    FOREIGN KEY (tenant_id, job_id) REFERENCES jobs
);
CREATE INDEX ON adapters (tenant_id, lineage);
ALTER TABLE environments ADD FOREIGN KEY (tenant_id, adapter_id) REFERENCES adapters;

-- A null adapter is the untrained model. A rollback adds no row, so that the next goes further back.
CREATE TABLE promotions (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    environment_id uuid NOT NULL,
    number bigint NOT NULL,
    adapter_id uuid,
    previous_id uuid,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant_id, environment_id, number),
    FOREIGN KEY (tenant_id, environment_id) REFERENCES environments
);

CREATE TABLE canaries (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    id uuid NOT NULL,
    environment_id uuid NOT NULL,
    adapter_id uuid NOT NULL,
    share double precision NOT NULL,
    status text NOT NULL,
    tally text NOT NULL DEFAULT '{}',
    started_at timestamptz,
    PRIMARY KEY (tenant_id, id),
    FOREIGN KEY (tenant_id, environment_id) REFERENCES environments,
    FOREIGN KEY (tenant_id, adapter_id) REFERENCES adapters
);
CREATE INDEX ON canaries (tenant_id, environment_id, id);
CREATE UNIQUE INDEX ON canaries (tenant_id, environment_id, status)
WHERE status IN ('waiting', 'running');

-- When the fine-tuning service next looks at an environment. It holds no tenant's text.
CREATE TABLE upkeep (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    environment_id uuid NOT NULL,
    -- Null while there is nothing to watch.
    due_at timestamptz DEFAULT now(),
    -- The models that the served adapter was checked against.
    seen_features text[] NOT NULL DEFAULT '{}',
    defaults_until timestamptz NOT NULL DEFAULT 'epoch',
    PRIMARY KEY (tenant_id, environment_id),
    FOREIGN KEY (tenant_id, environment_id) REFERENCES environments
);

-- The answers to requests that had an `Idempotency-Key` and were not decisions.
CREATE TABLE replies (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    idempotency_key text NOT NULL,
    request_digest text NOT NULL,
    reply text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant_id, idempotency_key)
);

DO $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY ARRAY['observations', 'state_vectors', 'jobs', 'job_queue', 'adapters',
        'promotions', 'canaries', 'upkeep', 'replies']
    LOOP
        EXECUTE format('ALTER TABLE %I ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY', name);
        EXECUTE format('CREATE POLICY own_rows ON %I USING (tenant_id = current_tenant())', name);
        EXECUTE format('GRANT SELECT, INSERT ON %I TO dyad_service', name);
    END LOOP;
END $$;

-- Adapters and promotions are left out: they never change.
GRANT UPDATE ON observations, jobs, job_queue, canaries, upkeep TO dyad_service;
GRANT DELETE ON observations, job_queue TO dyad_service;

CREATE POLICY scheduling ON job_queue FOR SELECT
USING (current_setting('dyad.scheduling', true) = 'on');
CREATE POLICY scheduling ON upkeep FOR SELECT
USING (current_setting('dyad.scheduling', true) = 'on');
