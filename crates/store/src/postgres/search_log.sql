SELECT id, octet_length(state) + octet_length(answer) + coalesce(octet_length(metadata), 0)
    + coalesce((SELECT 40 * cardinality(action_ids) FROM allowed_sets WHERE digest = allowed_digest), 0) AS "bytes!"
FROM decisions
WHERE environment_id = $1 AND id >= $2 AND id < $3
    AND ($5::text IS NULL OR action_id = ANY(ARRAY(SELECT id FROM actions WHERE environment_id = $1 AND name = $5)))
    AND ($6::text IS NULL OR source = $6)
    AND ($7::text IS NULL OR effort = $7)
    AND ($8::boolean IS NULL OR abstain = $8)
    AND ($9::double precision IS NULL OR probability <= $9)
    AND ($10::text IS NULL OR state ~ $10)
    AND ($11::text IS NULL OR $11 = ANY(coalesce((
        -- A reward may be for a shadowed system's answer. If that was another and bad, it says nothing.
        SELECT ARRAY['any', CASE
            WHEN labelled THEN CASE WHEN coalesce(label_id = action_id, abstain) THEN 'right' ELSE 'wrong' END
            WHEN taken_id = action_id THEN CASE WHEN unit_reward >= 0.5 THEN 'right' ELSE 'wrong' END
            WHEN unit_reward >= 0.5 THEN 'wrong'
            ELSE 'any' END]
        FROM observations WHERE observations.id = decisions.id
    ), ARRAY['none'])))
ORDER BY id DESC LIMIT $4
