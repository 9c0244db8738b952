WITH new AS (
    SELECT * FROM json_to_recordset($2::text::json) AS new (
        id uuid, origin text, state text, state_digest text, label_id uuid, taken_id uuid,
        reward double precision, unit_reward double precision, propensity double precision
    )
), outdated AS (
    DELETE FROM observations WHERE environment_id = $1 AND origin = 'example'
        AND state_digest = ANY($3) AND id NOT IN (SELECT id FROM new)
)
INSERT INTO observations (
    id, environment_id, origin, state, state_digest, labelled, label_id, taken_id, reward,
    unit_reward, propensity
)
SELECT id, $1, origin, state, state_digest, origin = 'example', label_id, taken_id, reward,
    unit_reward, propensity
FROM new ORDER BY id
ON CONFLICT DO NOTHING
