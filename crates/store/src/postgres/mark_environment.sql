WITH replayed AS (
    DELETE FROM replies
    -- A key for it stays.
    WHERE strpos(reply, $4) > 0 OR strpos(reply, $5) > 0 AND NOT starts_with(reply, '{"id":"key_')
)
INSERT INTO deletions (environment_id, id, decisions_before, definitions, blobs)
VALUES ($1, $2, $3, ARRAY(SELECT DISTINCT digest FROM versions WHERE environment_id = $1), ARRAY(
    SELECT unnest(ARRAY[digest, held_out_digest]) FROM adapters JOIN jobs ON jobs.id = job_id
    WHERE environment_id = $1
    UNION SELECT unnest(blobs) FROM jobs WHERE environment_id = $1
))
