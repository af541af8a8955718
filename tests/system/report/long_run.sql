-- Gives a run of the demo archive 15,000 more steps with four metrics. `a` has one dip and one spike, `b` has one NaN,
-- `c` has the largest numbers, and `d` is NaN from early on.
CREATE TEMP TABLE n AS
WITH RECURSIVE counter (id) AS (SELECT 1000001 UNION ALL SELECT id + 1 FROM counter WHERE id < 1015000)
SELECT id FROM counter;

INSERT INTO _checkpoint (id, path, run_id, experiment, root_id, step, series, status, first_seen_at, file_bytes,
                         added_in, changed_in, read_in)
SELECT n.id, path || '/' || n.id, r.id, experiment, root_id, n.id, '', 'complete', 0, 1, 1, 1, 1
FROM n, _run AS r WHERE name LIKE '%/ppo';
INSERT INTO _metric (checkpoint_id, name, value) SELECT id, column1, 1e6 / id FROM n, (VALUES ('a'), ('b'), ('c'), ('d'));
UPDATE _metric SET value = iif(checkpoint_id = 1007777, 0.001, 9000) WHERE checkpoint_id IN (1003333, 1007777) AND name = 'a';
UPDATE _metric SET value = NULL, non_finite = 'nan'
WHERE (checkpoint_id = 1001235 AND name = 'b') OR (checkpoint_id > 1002000 AND name = 'd');
UPDATE _metric SET value = iif(checkpoint_id % 3, 1, -1) * 1.7976931348623157e308 WHERE name = 'c';
