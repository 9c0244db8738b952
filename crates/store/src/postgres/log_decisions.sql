WITH new AS (
    SELECT * FROM json_to_recordset($1::text::json) AS new (
        id uuid, environment_id uuid, version integer, features text, allowed_digest text,
        action_id uuid, propensity double precision, state text, answer text, metadata text,
        external_id text, input_digest text, position integer, idempotency_key text, request_digest text,
        source text, state_digest text, requested_effort text, probability double precision,
        doubt double precision, incumbent_id uuid, canary_id uuid, by_canary boolean,
        default_reward double precision[], default_at timestamptz, abstain boolean, effort text,
        confidence real, latency_ms real
    )
), sets AS (
    INSERT INTO allowed_sets (digest, action_ids)
    SELECT key, ARRAY(SELECT json_array_elements_text(value)::uuid) FROM json_each($2::text::json)
    ON CONFLICT DO NOTHING
), claimed AS (
    INSERT INTO decision_keys
        (decision_id, environment_id, external_id, input_digest, position, idempotency_key, request_digest)
    SELECT id, environment_id, external_id, input_digest, position, idempotency_key, request_digest
    FROM new WHERE input_digest IS NOT NULL
    ON CONFLICT DO NOTHING
    RETURNING decision_id
)
INSERT INTO decisions
    (id, environment_id, version, features, allowed_digest, action_id, propensity, state, answer, metadata,
    source, state_digest, requested_effort, probability, doubt, incumbent_id, canary_id, by_canary,
    default_reward, default_at, abstain, effort, confidence, latency_ms)
SELECT id, environment_id, version, features, allowed_digest, action_id, propensity, state, answer, metadata,
    source, state_digest, requested_effort, probability, doubt, incumbent_id, canary_id, by_canary,
    default_reward, default_at, abstain, effort, confidence, latency_ms
FROM new WHERE input_digest IS NULL OR id IN (SELECT decision_id FROM claimed)
RETURNING id
