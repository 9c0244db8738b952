-- One statement writes all tenants' decisions, and another their vectors. It can read none of them.
CREATE POLICY logging ON decisions FOR INSERT
WITH CHECK (current_setting('dyad.logging', true) = 'on');
CREATE POLICY logging ON state_vectors FOR INSERT
WITH CHECK (current_setting('dyad.logging', true) = 'on');

-- As a function it needs no transaction around it, which would take two more round trips.
CREATE FUNCTION log_decisions(new_rows json) RETURNS void LANGUAGE plpgsql SET role = dyad_service AS $$
BEGIN
    PERFORM set_config('dyad.logging', 'on', true);
    INSERT INTO decisions SELECT * FROM json_populate_recordset(NULL::decisions, new_rows);
END $$;

-- The transactions that last changed a tenant's keys, or what decides for it. A gateway asks for
-- these in one query, in place of asking about each key and environment. It holds no tenant's text.
CREATE TABLE changes (
    tenant_id uuid NOT NULL,
    made_by xid8 NOT NULL DEFAULT pg_current_xact_id(),
    PRIMARY KEY (tenant_id, made_by)
);
CREATE INDEX ON changes (made_by);

ALTER TABLE changes ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
CREATE POLICY own_rows ON changes USING (tenant_id = current_tenant());
CREATE POLICY scheduling ON changes FOR SELECT
USING (current_setting('dyad.scheduling', true) = 'on');
GRANT SELECT, INSERT, UPDATE, DELETE ON changes TO dyad_service;

-- Whoever has missed an earlier row will see this one. It never waits for another transaction.
CREATE FUNCTION note_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM changes WHERE (tenant_id, made_by) IN (
        SELECT tenant_id, made_by FROM changes WHERE tenant_id = NEW.tenant_id FOR UPDATE SKIP LOCKED);
    INSERT INTO changes (tenant_id) VALUES (NEW.tenant_id);
    RETURN NULL;
END $$;

CREATE TRIGGER changed AFTER UPDATE ON api_keys FOR EACH ROW EXECUTE FUNCTION note_change();
CREATE TRIGGER changed AFTER UPDATE ON environments FOR EACH ROW
WHEN (OLD IS DISTINCT FROM NEW) EXECUTE FUNCTION note_change();
CREATE TRIGGER changed AFTER INSERT ON adapters FOR EACH ROW EXECUTE FUNCTION note_change();
CREATE TRIGGER added AFTER INSERT ON canaries FOR EACH ROW EXECUTE FUNCTION note_change();
CREATE TRIGGER changed AFTER UPDATE ON canaries FOR EACH ROW
WHEN (OLD.status <> NEW.status) EXECUTE FUNCTION note_change();
