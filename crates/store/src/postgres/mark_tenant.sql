WITH keys AS (UPDATE api_keys SET revoked_at = now()),
    links AS (DELETE FROM sessions),
    people AS (DELETE FROM users),
    queued AS (DELETE FROM job_queue),
    visits AS (DELETE FROM upkeep),
    encoding AS (DELETE FROM encodings),
    marked AS (UPDATE tenants SET name = '', deleted_at = now(), tidy_at = now())
INSERT INTO deletions (id, decisions_before, definitions, blobs) VALUES ($1, $2, '{}', '{}')
