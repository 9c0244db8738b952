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
SET reward = coalesce(excluded.reward, CASE WHEN NOT old.by_default THEN old.reward END),
    unit_reward = coalesce(excluded.unit_reward, CASE WHEN NOT old.by_default THEN old.unit_reward END),
    label_id = CASE WHEN excluded.labelled THEN excluded.label_id ELSE old.label_id END,
    labelled = excluded.labelled OR old.labelled, by_default = false, updated_at = now()
WHERE NOT excluded.by_default AND (
    old.by_default
    OR excluded.reward IS NOT NULL AND excluded.reward IS DISTINCT FROM old.reward
    OR excluded.labelled AND (true, excluded.label_id) IS DISTINCT FROM (old.labelled, old.label_id)
)
