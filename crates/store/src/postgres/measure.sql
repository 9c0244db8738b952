-- A row's texts as they are stored, and a guess at its other columns and its indexes.
SELECT (
    (SELECT coalesce(sum(600 + pg_column_size(state) + pg_column_size(answer) + coalesce(pg_column_size(metadata), 0)), 0) FROM decisions)
    + (SELECT 500 * count(*) FROM decision_keys)
    + (SELECT coalesce(sum(700 + pg_column_size(state)), 0) FROM observations)
    + (SELECT coalesce(sum(400 + pg_column_size(vector)), 0) FROM state_vectors)
    + (SELECT coalesce(sum(200 + pg_column_size(action_ids)), 0) FROM allowed_sets)
    + (SELECT coalesce(sum(200 + pg_column_size(definition)), 0) FROM versions)
    + (SELECT coalesce(sum(100 + pg_column_size(definition)), 0) FROM questions)
    + (SELECT coalesce(sum(500 + pg_column_size(goal) + coalesce(pg_column_size(metadata), 0)), 0) FROM episodes)
    + (SELECT coalesce(sum(400 + pg_column_size(turn) + pg_column_size(permitted) + pg_column_size(answer)
        + pg_column_size(logits) + pg_column_size(vector)), 0) FROM episode_steps)
    + (SELECT 200 * count(*) FROM actions)
    + (SELECT coalesce(sum(500 + coalesce(pg_column_size(report), 0)), 0) FROM jobs)
    + (SELECT coalesce(sum(200 + pg_column_size(reply)), 0) FROM replies)
    + (SELECT 300 * count(*) FROM audit)
)::bigint AS "bytes!"
