WITH sets AS (
    INSERT INTO allowed_sets (digest, action_ids)
    SELECT key, ARRAY(SELECT json_array_elements_text(value)::uuid) FROM json_each($2::text::json)
    ON CONFLICT DO NOTHING
)
INSERT INTO decision_keys
    (decision_id, environment_id, external_id, input_digest, position, idempotency_key, request_digest)
SELECT decision_id, environment_id, external_id, input_digest, position, idempotency_key, request_digest
FROM json_populate_recordset(NULL::decision_keys, $1::text::json)
-- In one order, so that two gateways cannot deadlock.
ORDER BY environment_id, external_id, idempotency_key, position
ON CONFLICT DO NOTHING
RETURNING decision_id
