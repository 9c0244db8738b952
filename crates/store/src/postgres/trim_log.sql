WITH gone AS (
    DELETE FROM decisions WHERE id = ANY($1) AND default_at IS NULL
        AND NOT EXISTS (SELECT FROM observations WHERE id = decisions.id OFFSET 0)
    RETURNING id
), keys AS (
    DELETE FROM decision_keys WHERE decision_id = ANY(ARRAY(TABLE gone))
)
UPDATE tenants SET trimmed_to = $2 RETURNING EXISTS (TABLE gone) AS "any!"
