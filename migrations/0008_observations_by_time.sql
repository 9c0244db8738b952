-- Until the table is analysed, the planner took this index for any query of one environment, and so
-- read a whole import for each page of it. Now only a query that names `updated_at` can use it.
DROP INDEX observations_tenant_id_environment_id_updated_at_idx;
CREATE INDEX observations_by_time ON observations (tenant_id, environment_id, updated_at)
    WHERE updated_at IS NOT NULL;
