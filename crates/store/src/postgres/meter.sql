WITH used AS (
    SELECT used.* FROM json_to_recordset($1::text::json) AS used (
        tenant_id uuid, requests bigint, refused bigint, decisions bigint, tokens bigint, bytes bigint
    ) JOIN tenants USING (tenant_id) WHERE deleted_at IS NULL
    -- In one order, so that two gateways cannot deadlock.
    ORDER BY tenant_id
), counted AS (
    INSERT INTO usage AS old
    SELECT tenant_id, (now() AT TIME ZONE 'UTC')::date, requests, refused, decisions, tokens FROM used
    ON CONFLICT (tenant_id, day) DO UPDATE
    SET requests = old.requests + excluded.requests, refused = old.refused + excluded.refused,
        decisions = old.decisions + excluded.decisions, tokens = old.tokens + excluded.tokens
)
INSERT INTO storage AS old (tenant_id, bytes) SELECT tenant_id, bytes FROM used
ON CONFLICT (tenant_id) DO UPDATE SET bytes = old.bytes + excluded.bytes
RETURNING tenant_id, bytes
