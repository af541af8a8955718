-- The panels of dashboard.json, in order. After a change here, run: make-dashboard > dashboard.json
-- Each starts with `-- TITLE | TYPE | WIDTH x HEIGHT`, on a grid 24 wide, and a line that describes it.
-- The plugin takes a computed column's type from its first value, so each computed number is cast to REAL.

-- Errors | stat | 4 x 4
-- Findings that make `ckptdb check` fail.
SELECT CAST(count(*) AS REAL) AS errors FROM findings
WHERE severity = 'error' AND (root IS NULL OR root IN (${root:sqlstring}));

-- Space | stat | 4 x 4
-- Checkpoints and other files. It is a lower bound unless every root is ok.
SELECT CAST(total(file_bytes) AS REAL) AS bytes
FROM (SELECT root, file_bytes FROM checkpoints UNION ALL SELECT root, other_bytes FROM roots)
WHERE root IN (${root:sqlstring});

-- Checkpoints | stat | 4 x 4
-- Whatever their status.
SELECT CAST(count(*) AS REAL) AS checkpoints FROM checkpoints WHERE root IN (${root:sqlstring});

-- Experiments | stat | 4 x 4
-- Directories with a training run's config, logs and checkpoints.
SELECT CAST(count(*) AS REAL) AS experiments FROM experiments WHERE root IN (${root:sqlstring});

-- Scrubbed | stat | 4 x 4
-- The share of complete checkpoints whose values `ckptdb scrub` has read.
SELECT CAST(avg(scrubbed_at IS NOT NULL) AS REAL) AS share FROM checkpoints
WHERE root IN (${root:sqlstring}) AND status = 'complete' AND tensor_count > 0;

-- Since the last full scan | stat | 4 x 4
-- For the stalest root. Empty if some root has never been read in full.
SELECT CAST(iif(count(*) = count(succeeded_at), strftime('%s', 'now') - min(succeeded_at), NULL) AS REAL) AS age
FROM (SELECT DISTINCT root FROM scans) LEFT JOIN roots USING (root) WHERE root IN (${root:sqlstring});

-- Free space | stat | 4 x 4
-- On the file system that has the least, at its last scan. Roots may share one, so this is no sum. Empty for buckets.
SELECT CAST(min(free_bytes) AS REAL) AS bytes FROM roots WHERE root IN (${root:sqlstring});

-- Days until full | stat | 4 x 4
-- From the last scan, for the root that fills first. Empty unless free space fell over the week before.
SELECT CAST(min(days_until_full) AS REAL) AS days_until_full FROM roots WHERE root IN (${root:sqlstring});

-- In the trash | stat | 4 x 4
-- What `ckptdb-prune purge` has yet to delete.
SELECT CAST(total(trash_bytes) AS REAL) AS bytes FROM roots WHERE root IN (${root:sqlstring});

-- Experiments by state | bargauge | 12 x 4
-- As of the last scan. The state is unknown where an experiment's records do not show it.
SELECT coalesce(state, 'unknown') AS name, CAST(count(*) AS REAL) AS experiments FROM experiments
WHERE root IN (${root:sqlstring}) GROUP BY 1 ORDER BY 1;

-- Needs attention | table | 24 x 8
-- The first 500 findings, errors first. Resume from last_good.
SELECT severity, code, location, last_good, message, first_seen_at AS first_seen FROM findings
WHERE root IS NULL OR root IN (${root:sqlstring})
ORDER BY severity != 'error', severity != 'warning', first_seen_at DESC, location LIMIT 500;

-- Checkpoints over time | timeseries | 14 x 9
-- Their size after each scan. A run of unknown size counts with the last size that it had.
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
-- Checkpoints only, for the 12 largest values of the chosen label, which `ckptdb index --label` sets.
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

-- Largest experiments | table | 24 x 10
-- The first 500. The lowest and last values are those of the chosen curve.
SELECT experiment, owner, state, checkpoint_count AS checkpoints, g.last_good_step, v.min_value AS lowest, v.last_value AS last,
       param_count AS parameters, file_bytes AS bytes, last_saved_at AS saved
FROM (SELECT * FROM experiments WHERE root IN (${root:sqlstring}) ORDER BY file_bytes DESC LIMIT 500) AS e
LEFT JOIN (SELECT experiment, max(step) AS last_good_step FROM checkpoints WHERE is_good GROUP BY 1) AS g USING (experiment)
LEFT JOIN (SELECT * FROM curves WHERE name = ${curve:sqlstring}) AS v USING (experiment)
ORDER BY bytes DESC;

-- Curve: $curve | trend | 10 x 9
-- As the chosen experiment logged it. Values that are not finite are left out.
SELECT CAST(step AS REAL) AS step, CAST(value AS REAL) AS value FROM curve_points
WHERE experiment = ${experiment:sqlstring} AND name = ${curve:sqlstring} AND value IS NOT NULL ORDER BY step;

-- Settings | table | 7 x 9
-- Those of the chosen experiment.
SELECT name, CAST(value AS TEXT) AS value, document FROM settings WHERE experiment = ${experiment:sqlstring} ORDER BY name;

-- Highest RMS by layer | bargauge | 7 x 9
-- Among the weights of the chosen experiment's last scrubbed checkpoint.
SELECT coalesce('layer ' || layer, 'other') AS name, CAST(max(rms) AS REAL) AS rms FROM tensor_values
WHERE role = 'param' AND checkpoint_id = (
  SELECT checkpoint_id FROM checkpoints WHERE experiment = ${experiment:sqlstring} AND scrubbed_at IS NOT NULL
  AND param_count > 0 ORDER BY step DESC LIMIT 1)
GROUP BY layer ORDER BY layer;

-- Its checkpoints | table | 14 x 8
-- The first 500 of the chosen experiment. Those that are not good come first, with the reason.
SELECT checkpoint, iif(is_good, '', coalesce(not_good_because, status)) AS not_good_because, step, step_unit, global_step,
       CAST(epoch AS REAL) AS epoch, has_optimizer, file_bytes AS bytes, saved_at AS saved, archive
FROM checkpoints WHERE experiment = ${experiment:sqlstring} ORDER BY is_good, step DESC, checkpoint LIMIT 500;

-- Made from | table | 10 x 8
-- The chosen experiment's base, and the checkpoints of other experiments that its files name.
SELECT p.kind, coalesce(p.checkpoint, '(gone)') AS checkpoint, CAST(p.value AS TEXT) AS named_as, max(p.source) AS source
FROM pointers AS p LEFT JOIN checkpoints AS c USING (checkpoint)
WHERE p.experiment = ${experiment:sqlstring}
  AND (p.kind = 'base' OR p.checkpoint IS NOT NULL AND c.experiment IS NOT p.experiment)
GROUP BY 1, 2, 3 ORDER BY 1, 2, 3 LIMIT 500;

-- Metric: $metric | timeseries | 12 x 9
-- By time of saving, for the 10 runs that saved it last. Values that are not finite are left out.
WITH points AS (
  SELECT c.saved_at, c.run, m.value FROM metrics AS m JOIN checkpoints AS c USING (checkpoint_id)
  WHERE m.name = ${metric:sqlstring} AND m.value IS NOT NULL AND c.root IN (${root:sqlstring})
    AND c.saved_at BETWEEN $__from / 1000 AND $__to / 1000)
SELECT saved_at AS time, run AS name, value FROM points
WHERE run IN (SELECT run FROM points GROUP BY run ORDER BY max(saved_at) DESC LIMIT 10) ORDER BY time;

-- Scan time | timeseries | 12 x 9
-- Scans of whole roots.
SELECT started_at AS time, root AS name, seconds FROM scans
WHERE root IN (${root:sqlstring}) AND scope = root AND started_at BETWEEN $__from / 1000 AND $__to / 1000
ORDER BY time;

-- Free space over time | timeseries | 12 x 9
-- On each root's file system, at each scan.
SELECT started_at AS time, root AS name, CAST(free_bytes AS REAL) AS bytes FROM scans
WHERE root IN (${root:sqlstring}) AND free_bytes IS NOT NULL AND started_at BETWEEN $__from / 1000 AND $__to / 1000
ORDER BY time;

-- Growth of other files | timeseries | 12 x 9
-- How much the files in no checkpoint grew from one scan to the next.
SELECT started_at AS time, root AS name, CAST(other_growth_bytes AS REAL) AS bytes FROM scans
WHERE root IN (${root:sqlstring}) AND other_growth_bytes IS NOT NULL AND started_at BETWEEN $__from / 1000 AND $__to / 1000
ORDER BY time;

-- Trash | table | 8 x 8
-- The 500 oldest. `ckptdb-prune undo` puts one back.
SELECT checkpoint, owner, file_bytes AS bytes, trashed_at AS trashed FROM trash
WHERE root IN (${root:sqlstring}) ORDER BY trashed_at, checkpoint LIMIT 500;

-- Refused by weights_only | table | 8 x 8
-- The first 500 files of torch.save that torch.load refuses by default. Allowing the names is not enough with an obstacle.
SELECT m.item, group_concat(iif(m.is_allowed, NULL, m.name), ' ') AS not_allowed, m.obstacle
FROM (SELECT * FROM imports WHERE NOT is_allowed OR obstacle IS NOT NULL ORDER BY item_id, name) AS m
JOIN items AS i USING (item_id) JOIN checkpoints AS c ON c.checkpoint_id = i.checkpoint_id
WHERE i.format = 'torch' AND c.root IN (${root:sqlstring}) GROUP BY m.item_id ORDER BY m.item LIMIT 500;

-- Unlinked logs | table | 8 x 8
-- The first 500 logs that belong to no experiment. `ckptdb index --link` says where they belong.
SELECT log, kind, evidence FROM logs
WHERE experiment IS NULL
  AND EXISTS (SELECT 1 FROM roots WHERE root IN (${root:sqlstring}) AND instr(log, rtrim(root, '/') || '/') = 1)
ORDER BY log LIMIT 500;

-- Roots | table | 24 x 6
-- A root is partial until every part of it has been read.
SELECT root, coalesce(status, 'failed') AS status, file_bytes + other_bytes AS bytes, trash_bytes AS trash,
       free_bytes AS free, capacity_bytes AS capacity, CAST(days_until_full AS REAL) AS days_until_full,
       succeeded_at AS last_full_scan
FROM (SELECT DISTINCT root FROM scans) LEFT JOIN roots USING (root) WHERE root IN (${root:sqlstring}) ORDER BY status IS 'ok', root;
