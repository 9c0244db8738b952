WITH gone AS (
    DELETE FROM decisions WHERE id = $1 RETURNING environment_id, state_digest
), keys AS (
    DELETE FROM decision_keys WHERE decision_id = $1
), feedback AS (
    DELETE FROM observations WHERE id = $1
), replayed AS (
    DELETE FROM replies WHERE strpos(reply, $2) > 0
)
DELETE FROM state_vectors USING gone
WHERE (state_vectors.environment_id, state_vectors.state_digest) = (gone.environment_id, gone.state_digest)
    AND NOT EXISTS (
        SELECT FROM observations
        WHERE environment_id = gone.environment_id AND state_digest = gone.state_digest AND id <> $1
    )
