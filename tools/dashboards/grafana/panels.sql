-- The panels of dashboard.json, in order. After a change here, run: make-dashboard > dashboard.json
-- Each starts with `-- TITLE | TYPE | WIDTH x HEIGHT`, on a grid 24 wide, and a line that describes it.
-- The plugin takes a computed column's type from its first value, so each computed number is cast to REAL.

-- Space | stat | 5 x 4
-- Length of the files of all checkpoints whose size is known.
SELECT CAST(total(file_bytes) AS REAL) AS bytes FROM checkpoints WHERE root IN (${root:sqlstring});

-- Checkpoints | stat | 5 x 4
-- Whatever their status.
SELECT CAST(count(*) AS REAL) AS checkpoints FROM checkpoints WHERE root IN (${root:sqlstring});

-- Runs | stat | 4 x 4
-- Directories that hold checkpoints.
SELECT CAST(count(*) AS REAL) AS runs FROM runs WHERE root IN (${root:sqlstring});

-- Broken | stat | 5 x 4
-- Checkpoints that are damaged or unreadable.
SELECT CAST(count(*) AS REAL) AS broken FROM checkpoints
WHERE root IN (${root:sqlstring}) AND status IN ('damaged', 'unreadable');

-- Since the last full scan | stat | 5 x 4
-- For the stalest root. Empty if some root has never been read in full.
SELECT CAST(iif(count(*) = count(succeeded_at), strftime('%s', 'now') - min(succeeded_at), NULL) AS REAL) AS age
FROM (SELECT DISTINCT root FROM scans) LEFT JOIN roots USING (root) WHERE root IN (${root:sqlstring});

-- Space over time | timeseries | 14 x 9
-- After each scan. A run of unknown size counts with the last size that it had.
WITH changes AS (
  SELECT scan_id, file_bytes - lag(file_bytes, 1, 0) OVER (PARTITION BY run ORDER BY scan_id) AS change
  FROM run_history WHERE file_bytes IS NOT NULL),
totals AS (
  SELECT started_at, total(change) OVER (ORDER BY started_at) AS bytes
  FROM scans LEFT JOIN (SELECT scan_id, total(change) AS change FROM changes GROUP BY scan_id) USING (scan_id)
  WHERE root IN (${root:sqlstring}))
SELECT DISTINCT started_at AS time, CAST(bytes AS REAL) AS bytes FROM totals
WHERE started_at BETWEEN $__from / 1000 AND $__to / 1000 ORDER BY time;

-- Space by $label | bargauge | 10 x 9
-- The 12 largest values of the chosen label, which `ckptdb index --label` sets.
SELECT coalesce(l.value, '(none)') AS name, CAST(total(c.file_bytes) AS REAL) AS bytes
FROM checkpoints AS c LEFT JOIN labels AS l ON l.run = c.run AND l.name = ${label:sqlstring}
WHERE c.root IN (${root:sqlstring}) GROUP BY 1 ORDER BY bytes DESC LIMIT 12;

-- Space by status | bargauge | 8 x 7
-- Length of the checkpoints' files.
SELECT status, CAST(total(file_bytes) AS REAL) AS bytes FROM checkpoints
WHERE root IN (${root:sqlstring}) GROUP BY status ORDER BY bytes DESC;

-- Tensors by role | bargauge | 8 x 7
-- Uncompressed, where the size is known.
SELECT s.role, CAST(total(s.logical_bytes) AS REAL) AS bytes
FROM role_sizes AS s JOIN checkpoints AS c USING (checkpoint_id)
WHERE c.root IN (${root:sqlstring}) GROUP BY s.role ORDER BY bytes DESC;

-- Tensors by dtype | bargauge | 8 x 7
-- Uncompressed, where the size is known.
SELECT t.dtype, CAST(total(1.0 * t.logical_bytes * u.uses) AS REAL) AS bytes
FROM (SELECT tree_id, count(*) AS uses FROM items JOIN checkpoints USING (checkpoint_id)
      WHERE root IN (${root:sqlstring}) GROUP BY tree_id) AS u
JOIN tree_tensors AS t USING (tree_id)
WHERE t.dtype IS NOT NULL GROUP BY t.dtype ORDER BY bytes DESC;

-- Largest runs | table | 24 x 10
-- The first 500.
SELECT run, owner, checkpoint_count AS checkpoints, latest_step, param_count AS parameters, file_bytes AS bytes,
       last_saved_at AS saved
FROM runs WHERE root IN (${root:sqlstring}) ORDER BY file_bytes DESC LIMIT 500;

-- Problems | table | 24 x 8
-- The first 500, errors first.
SELECT severity, code, location, message FROM problems
WHERE EXISTS (SELECT 1 FROM (SELECT DISTINCT root FROM scans WHERE root IN (${root:sqlstring}))
              WHERE instr(location || '/', rtrim(root, '/') || '/') = 1)
ORDER BY severity != 'error', severity != 'warning', location LIMIT 500;

-- Metric: $metric | timeseries | 14 x 9
-- By time of saving, for the 10 runs that saved it last. Values that are not finite are left out.
WITH points AS (
  SELECT c.saved_at, c.run, m.value FROM metrics AS m JOIN checkpoints AS c USING (checkpoint_id)
  WHERE m.name = ${metric:sqlstring} AND m.value IS NOT NULL AND c.root IN (${root:sqlstring})
    AND c.saved_at BETWEEN $__from / 1000 AND $__to / 1000)
SELECT saved_at AS time, run AS name, value FROM points
WHERE run IN (SELECT run FROM points GROUP BY run ORDER BY max(saved_at) DESC LIMIT 10) ORDER BY time;

-- Scan time | timeseries | 10 x 9
-- Scans of whole roots.
SELECT started_at AS time, root AS name, seconds FROM scans
WHERE root IN (${root:sqlstring}) AND scope = root AND started_at BETWEEN $__from / 1000 AND $__to / 1000
ORDER BY time;
