WITH claimed AS (
    UPDATE job_queue queued
    SET attempt = attempt + 1, lease_until = now() + make_interval(secs => $2), turn = now(),
        expired_leases = expired_leases + (lease_until IS NOT NULL)::integer
    WHERE job_id = $1 AND coalesce(lease_until <= now(), true) AND NOT EXISTS (
        SELECT FROM job_queue
        WHERE environment_id = queued.environment_id AND follow_up = queued.follow_up
            AND lease_until > now()
    )
    RETURNING job_id, attempt, expired_leases, follow_up, features
), others AS (
    UPDATE job_queue SET turn = now() WHERE job_id IN (
        SELECT job_id FROM job_queue
        WHERE job_id <> $1 AND follow_up IN (SELECT follow_up FROM claimed)
        FOR UPDATE SKIP LOCKED
    )
)
UPDATE jobs SET status = 'running' FROM claimed WHERE id = job_id
RETURNING environment_id, settings, replaces, features, attempt AS "attempt!", expired_leases AS "expired_leases!"
