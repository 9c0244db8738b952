DELETE FROM state_vectors
WHERE EXISTS (SELECT FROM storage WHERE tenant_id = current_tenant() AND deleted_at IS NOT NULL)
AND (environment_id, state_digest) IN (
    SELECT environment_id, state_digest FROM state_vectors
    EXCEPT SELECT environment_id, state_digest FROM observations
    EXCEPT SELECT environment_id, state_digest FROM decisions
)
