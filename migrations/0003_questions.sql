-- The inline questions that were answered lately, so that feedback can make environments of them.
CREATE TABLE questions (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    -- The id that its environment will have.
    environment_id uuid NOT NULL,
    definition text NOT NULL,
    asked_on date NOT NULL DEFAULT current_date,
    PRIMARY KEY (tenant_id, environment_id)
);
CREATE INDEX ON questions (tenant_id, asked_on);

ALTER TABLE questions ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
CREATE POLICY own_rows ON questions USING (tenant_id = current_tenant());
GRANT SELECT, INSERT, UPDATE, DELETE ON questions TO dyad_service;
