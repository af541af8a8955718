-- Gives a run of the demo archive 15,000 more steps with three metrics, and among them one NaN and the largest numbers.
CREATE TEMP TABLE n AS
WITH RECURSIVE counter (id) AS (SELECT 1000001 UNION ALL SELECT id + 1 FROM counter WHERE id < 1015000)
SELECT id FROM counter;

INSERT INTO _checkpoint (id, path, run_id, root_id, step, series, status, first_seen_at, file_bytes, added_in, changed_in, read_in)
SELECT n.id, path || '/' || n.id, r.id, root_id, n.id, '', 'complete', 0, 1, 1, 1, 1 FROM n, _run AS r WHERE name LIKE '%/ppo';
INSERT INTO _metric (checkpoint_id, name, value, non_finite) SELECT id, column1, 1e6 / id, NULL FROM n, (VALUES ('a'), ('b'), ('c'));
UPDATE _metric SET value = NULL, non_finite = 'nan' WHERE checkpoint_id = 1001235 AND name = 'b';
UPDATE _metric SET value = iif(checkpoint_id % 3, 1, -1) * 1.7976931348623157e308 WHERE name = 'c';
