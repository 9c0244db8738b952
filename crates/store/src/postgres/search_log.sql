SELECT id, octet_length(state) + octet_length(answer) AS "bytes!" FROM decisions
WHERE environment_id = $1 AND id >= $2 AND id < $3
    AND ($5::text IS NULL OR action_id = ANY(ARRAY(SELECT id FROM actions WHERE environment_id = $1 AND name = $5)))
    AND ($6::text IS NULL OR source = $6)
    AND ($7::text IS NULL OR effort = $7)
    AND ($8::boolean IS NULL OR abstain = $8)
    AND ($9::double precision IS NULL OR probability <= $9)
    AND ($10::text IS NULL OR state ~ $10)
    AND ($11::text IS NULL OR $11 = ANY(coalesce((
        SELECT ARRAY['any', CASE WHEN
            CASE WHEN labelled THEN coalesce(label_id = action_id, abstain) ELSE unit_reward >= 0.5 END
            THEN 'right' ELSE 'wrong' END]
        FROM observations WHERE observations.id = decisions.id
    ), ARRAY['none'])))
ORDER BY id DESC LIMIT $4
