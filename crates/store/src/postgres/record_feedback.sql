INSERT INTO observations AS old (
    id, environment_id, origin, state, state_digest, allowed_digest, answer_id, probability,
    taken_id, propensity, settles_at, canary_id, by_canary, created_at,
    reward, unit_reward, labelled, label_id, by_default
)
SELECT id, environment_id, source, state, state_digest, allowed_digest, action_id, probability,
    coalesce(incumbent_id, action_id), CASE WHEN incumbent_id IS NULL THEN nullif(propensity, 1) END,
    default_at, canary_id, by_canary, given.created_at,
    given.reward, given.unit_reward, given.labelled, given.label_id, $2
FROM json_to_recordset($1::text::json) AS given (
    id uuid, created_at timestamptz, reward double precision, unit_reward double precision,
    labelled boolean, label_id uuid
) JOIN decisions USING (id)
-- In one order, so that batches about the same decisions cannot deadlock.
ORDER BY id
ON CONFLICT (tenant_id, id) DO UPDATE
SET reward = excluded.reward, unit_reward = excluded.unit_reward, labelled = excluded.labelled,
    label_id = excluded.label_id, by_default = false, updated_at = now()
WHERE NOT excluded.by_default
    AND (old.reward, old.labelled, old.label_id, old.by_default)
        IS DISTINCT FROM (excluded.reward, excluded.labelled, excluded.label_id, false)
