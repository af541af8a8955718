-- tools/cookbook makes docs/queries.md from this file. Comments are its Markdown, and a blank line ends a recipe.

-- ## Space

-- ### Growth this week
-- What was saved in the last seven days, and is still there.
SELECT r.name, count(*) AS checkpoints, round(sum(c.file_bytes) / 1048576.0, 1) AS mib
FROM checkpoints AS c JOIN runs AS r USING (run)
WHERE datetime(c.saved_at, 'unixepoch') > datetime('now', '-7 days')
GROUP BY run ORDER BY mib DESC;

-- ### Space by team and month
-- Needs a `team` label.
SELECT l.value AS team, strftime('%Y-%m', c.saved_at, 'unixepoch') AS month,
       round(sum(c.file_bytes) / 1048576.0, 1) AS mib
FROM checkpoints AS c JOIN labels AS l USING (run)
WHERE l.name = 'team'
GROUP BY team, month ORDER BY team, month;

-- ### Optimizer state in older checkpoints
-- Training resumes from the latest step, so the optimizer state of the others is seldom read again.
SELECT r.name, round(sum(s.stored_bytes) / 1048576.0, 1) AS mib
FROM role_sizes AS s JOIN checkpoints AS c USING (checkpoint_id) JOIN runs AS r ON r.run = c.run
WHERE s.role = 'optimizer' AND c.status = 'complete' AND NOT c.is_latest
GROUP BY r.run ORDER BY mib DESC LIMIT 5;

-- ### Copies of one checkpoint
-- A copy keeps the original's commit time and save duration, so this needs no `scrub`. [Its digests](#values) prove that
-- the weights are the same.
SELECT step, count(*) AS copies, group_concat(name, ', ') AS runs
FROM (SELECT c.*, r.name FROM checkpoints AS c JOIN runs AS r USING (run) ORDER BY r.name)
WHERE save_seconds IS NOT NULL
GROUP BY saved_at, save_seconds, step, architecture, stored_bytes
HAVING copies > 1;

-- ### The most files
-- For when the quota that runs out is the one on inodes.
SELECT r.name, sum(c.file_count) AS files, max(c.file_count) AS most_in_one
FROM checkpoints AS c JOIN runs AS r USING (run)
GROUP BY run ORDER BY files DESC LIMIT 3;

-- ### What compression saves
SELECT r.name, c.logical_bytes, c.stored_bytes, round(1.0 * c.stored_bytes / c.logical_bytes, 2) AS ratio
FROM runs AS r JOIN checkpoints AS c ON c.checkpoint = r.latest_checkpoint
WHERE c.stored_bytes IS NOT NULL
ORDER BY ratio, r.name LIMIT 3;

-- ### What was deleted
-- Checkpoints that one scan found and a later scan did not. Here `vision/cifar/convnet/1000` was deleted between two.
SELECT coalesce(r.name, d.run) AS name, d.step, d.file_bytes
FROM removed_checkpoints AS d LEFT JOIN runs AS r USING (run)
WHERE d.reason = 'vanished'
ORDER BY d.removed_at DESC, name, d.step LIMIT 20;

-- ## Runs

-- ### Runs that stopped saving
-- Quiet for more than three times their usual gap, and for less than 60 days.
SELECT r.name, round(gap / 3600) AS usual_hours, round(quiet / 3600) AS quiet_hours
FROM (SELECT run, (max(saved_at) - min(saved_at)) / (count(*) - 1.0) AS gap,
             strftime('%s', 'now') - max(saved_at) + 0.0 AS quiet
      FROM checkpoints WHERE status = 'complete' GROUP BY run HAVING count(*) > 1)
JOIN runs AS r USING (run)
WHERE quiet > 3 * gap AND quiet < 60 * 86400
ORDER BY quiet;

-- ### Best step per run
-- With one `min` or `max` in a query, SQLite takes the other columns from the row that won.
SELECT r.name, m.step AS best_step, min(m.value) AS loss, r.latest_step
FROM metrics AS m JOIN checkpoints AS c USING (checkpoint_id) JOIN runs AS r ON r.run = m.run
WHERE m.name = 'loss' AND m.value IS NOT NULL AND c.status = 'complete'
GROUP BY r.run ORDER BY r.name;

-- ### Learning rate against best loss
-- A config may be a run's `config.json` or an item named `config` in each checkpoint. This reads both.
SELECT r.name, json_extract(d.json, '$.learning_rate') AS learning_rate,
       (SELECT min(value) FROM metrics AS m WHERE m.run = r.run AND m.name = 'loss') AS best_loss
FROM runs AS r JOIN documents AS d USING (run)
WHERE d.name IN ('config', 'config.json') AND r.name LIKE 'language/%'
GROUP BY r.run, learning_rate ORDER BY learning_rate;

-- ### Runs that diverged
-- The first step at which a metric was NaN or infinite.
SELECT r.name, m.name AS metric, m.non_finite, min(m.step) AS since_step
FROM metrics AS m JOIN runs AS r USING (run)
WHERE m.non_finite IS NOT NULL
GROUP BY run, metric ORDER BY r.name, metric;

-- ### Metrics side by side
SELECT m.step,
       max(m.value) FILTER (WHERE m.name = 'loss') AS loss,
       max(m.value) FILTER (WHERE m.name = 'eval/loss') AS eval_loss
FROM metrics AS m JOIN runs AS r USING (run)
WHERE r.name = 'language/tinylm/base'
GROUP BY m.step ORDER BY m.step;

-- ### Slow saves
-- Saves that took more than three times as long as the mean of the run's others.
SELECT r.name, step, round(save_seconds) AS seconds, round(usual) AS usual_seconds
FROM (SELECT run, step, save_seconds,
             (sum(save_seconds) OVER same_run - save_seconds) / (count(*) OVER same_run - 1) AS usual
      FROM checkpoints WHERE save_seconds IS NOT NULL WINDOW same_run AS (PARTITION BY run))
JOIN runs AS r USING (run)
WHERE save_seconds > 3 * usual
ORDER BY save_seconds DESC;

-- ### Checkpoints that will not restore
SELECT DISTINCT r.name, c.step, c.status, p.code, r.latest_step AS last_good_step
FROM checkpoints AS c JOIN problems AS p USING (checkpoint_id) JOIN runs AS r USING (run)
WHERE c.status != 'complete'
ORDER BY r.name, c.step, p.code;

-- ### Checkpoints that `torch.load` refuses
-- Since PyTorch 2.6, `torch.load` refuses names that it does not know. If you trust the file, pass those in `allow` to
-- `torch.serialization.add_safe_globals`. That is not enough where there is an [obstacle](pytorch.md#will-it-load). This
-- result comes from five PyTorch files outside the demo archive.
SELECT r.name AS run, i.name AS item, group_concat(iif(is_allowed, NULL, m.name), ' ') AS allow, obstacle
FROM (SELECT * FROM imports ORDER BY item_id, name) AS m
JOIN items AS i USING (item_id) JOIN runs AS r USING (run)
WHERE i.format = 'torch'
GROUP BY item_id HAVING allow IS NOT NULL OR obstacle IS NOT NULL
ORDER BY 1, 2;

-- ## Sweeps

-- These results come from the demo's two sweeps. [Experiments](experiments.md) says where settings and curves come from.

-- ### Best experiment, its learning rate and the checkpoint to load
-- A curve's lowest point may lie between two saves, so this ranks the good checkpoints that exist.
SELECT e.name, s.value AS lr, c.step, round(min(m.value), 4) AS loss,
       substr(c.checkpoint, length(e.root) + 2) AS checkpoint
FROM experiments AS e JOIN settings AS s USING (experiment) JOIN checkpoints AS c USING (experiment)
JOIN metrics AS m USING (checkpoint_id)
WHERE s.name = 'optimizer/lr' AND m.name = 'eval/loss' AND m.value IS NOT NULL AND c.is_good
GROUP BY experiment ORDER BY loss LIMIT 3;

-- ### Which jobs died last night
-- `stopped` needs a failed status, or a goal that the job fell short of. A job that records neither has no state.
SELECT e.name, s.value AS lr, e.latest_step, substr(e.latest_checkpoint, length(e.experiment) + 2) AS resume_from
FROM experiments AS e LEFT JOIN settings AS s ON s.experiment = e.experiment AND s.name = 'lr'
WHERE e.state = 'stopped' AND e.last_saved_at > strftime('%s', 'now', '-2 days')
GROUP BY e.experiment ORDER BY e.last_saved_at DESC;

-- ### Logs that belong to no experiment
-- `index --link` settles those that are yours to place.
SELECT kind, count(*) AS logs, count(*) - count(experiment) AS unlinked FROM logs GROUP BY kind;

-- ### Best loss for each learning rate
SELECT s.value AS lr, round(min(c.min_value), 4) AS loss, c.min_step, e.name
FROM curves AS c JOIN settings AS s USING (experiment) JOIN experiments AS e USING (experiment)
WHERE c.name = 'eval/loss' AND s.name = 'optimizer/lr'
GROUP BY lr ORDER BY lr;

-- ### Experiments that differ in one setting
-- This compares every pair, so narrow the first line to one sweep in a large index. Leave out settings that are only
-- labels, such as a run's name. A setting that only one of the two has does not count.
WITH chosen AS (SELECT experiment, name FROM experiments WHERE name GLOB 'trial_[0-3]'),
own AS (
  SELECT e.name AS trial, s.name, max(s.value) AS value FROM chosen AS e JOIN settings AS s USING (experiment)
  WHERE s.name NOT GLOB '*run_name' AND s.name NOT GLOB '*_dir' GROUP BY 1, 2)
SELECT a.trial, b.trial AS other, a.name AS setting, a.value, b.value AS other_value
FROM own AS a JOIN own AS b ON a.name = b.name AND a.trial < b.trial AND a.value IS NOT b.value
GROUP BY a.trial, b.trial HAVING count(*) = 1 ORDER BY setting, a.trial;

-- ## Models

-- ### Structure changed mid-run
-- Steps at which an item's keys, shapes or dtypes differ from the step before. `ckptdb diff` says how.
SELECT r.name, item_name, step_before, step
FROM (SELECT i.run, i.step, i.structure, iif(i.item = i.checkpoint, '.', i.name) AS item_name,
             lag(i.step) OVER steps AS step_before, lag(i.structure) OVER steps AS structure_before
      FROM items AS i JOIN checkpoints AS c USING (checkpoint_id)
      WHERE c.status = 'complete' AND i.step IS NOT NULL
      WINDOW steps AS (PARTITION BY i.run, c.series, iif(i.item = i.checkpoint, '.', i.name) ORDER BY i.step))
JOIN runs AS r USING (run)
WHERE structure != structure_before
ORDER BY r.name, step;

-- ### Runs that share an architecture
-- The same parameter names and shapes, whatever the dtype, sharding, optimizer or Flax API.
SELECT name, param_count, dense_rank() OVER (ORDER BY param_count DESC, architecture) AS family
FROM runs
WHERE architecture IN (SELECT architecture FROM runs GROUP BY architecture HAVING count(*) > 1)
ORDER BY family, name;

-- ### Dtype mix
-- The parameters of each run's latest checkpoint.
SELECT t.dtype, count(DISTINCT r.run) AS runs, sum(t.elements) AS params
FROM runs AS r JOIN items AS i ON i.checkpoint = r.latest_checkpoint JOIN tree_tensors AS t USING (tree_id)
WHERE t.role = 'param'
GROUP BY t.dtype ORDER BY params DESC;

-- ### Saved on which mesh
SELECT DISTINCT r.name, t.mesh
FROM runs AS r JOIN items AS i ON i.checkpoint = r.latest_checkpoint JOIN tree_tensors AS t USING (tree_id)
WHERE t.mesh IS NOT NULL
ORDER BY r.name, t.mesh;

-- ### Where a model's parameters are
-- `pattern` is a weight's name with its layer number as `*`.
SELECT t.pattern, count(*) AS tensors, t.shape, sum(t.elements) AS params
FROM runs AS r JOIN tensors AS t ON t.checkpoint = r.latest_checkpoint
WHERE r.name = 'language/tinylm/base' AND t.role = 'param'
GROUP BY t.pattern, t.shape ORDER BY params DESC, t.pattern LIMIT 4;

-- ### Which runs have this tensor
SELECT r.name, t.shape, min(i.step) AS first_step, max(i.step) AS last_step
FROM tree_tensors AS t JOIN items AS i USING (tree_id) JOIN runs AS r USING (run)
WHERE t.role = 'param' AND t.name GLOB '*head/kernel'
GROUP BY run, t.shape ORDER BY r.name, first_step;

-- ## Values

-- These need [`ckptdb scrub`](values.md). Nothing in the demo archive was trained, so its weights repeat and never move.

-- ### Frozen layers
-- Parameters that kept one digest through all of a run's steps.
SELECT r.name AS run, count(*) AS frozen_tensors, min(f.name) AS first
FROM (SELECT run, name FROM tensor_values WHERE role = 'param' GROUP BY run, name
      HAVING count(DISTINCT step) > 1 AND count(DISTINCT digest) = 1) AS f
JOIN runs AS r USING (run)
GROUP BY r.name ORDER BY r.name;

-- ### Exploding layers
-- The parameters whose RMS grew most from one checkpoint to the next. Those that stopped being finite come first.
SELECT r.name AS run, v.name, step, round(rms / earlier, 2) AS growth, bad
FROM (SELECT run, name, step, rms, nan_count + inf_count AS bad,
             lag(rms) OVER (PARTITION BY run, keys ORDER BY step) AS earlier
      FROM tensor_values WHERE role = 'param') AS v
JOIN runs AS r USING (run)
WHERE earlier > 0
ORDER BY bad > 0 DESC, growth DESC, 1, step, 2 LIMIT 3;

-- ### Duplicates, and what they waste
-- Tensors that are stored more than once, in any format. The waste is their size in memory, less one copy's. A hard link
-- is no copy.
SELECT role, count(*) AS distinct_tensors, sum(copies - 1) AS extra_copies,
       sum((copies - 1) * logical_bytes) / 1024 AS wasted_kib
FROM (SELECT v.role, count(DISTINCT coalesce(i.file_id, item_id) || ' ' || v.keys) AS copies, v.logical_bytes
      FROM tensor_values AS v JOIN items AS i USING (item_id) GROUP BY v.role, v.digest HAVING copies > 1)
GROUP BY role ORDER BY wasted_kib DESC, role LIMIT 3;

-- ### Is my backup the same?
-- Every tensor counts here, optimizer state included. `ckptdb find --same-weights` compares only parameters. A backup
-- that has no values yet has 0 in `same`.
WITH
  original AS (SELECT * FROM tensors WHERE checkpoint LIKE '%/tinylm/base/6000'),
  backup AS (SELECT keys, digest FROM tensor_values WHERE checkpoint LIKE '%/base-backup/%' AND NOT is_changed)
SELECT count(*) AS tensors, count(*) FILTER (WHERE (t.keys, v.digest) IN backup) AS same
FROM original AS t LEFT JOIN tensor_values AS v USING (item_id, position);
