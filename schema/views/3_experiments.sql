DROP VIEW IF EXISTS experiments;
CREATE VIEW experiments AS
-- One row per directory that a person would call a training run. Its logs may lie elsewhere.
SELECT
  e.path AS experiment,  -- Its path or URL.
  t.path AS root,  -- The root that it is in.
  CASE WHEN e.path = t.path THEN '.' WHEN length(e.path) < length(t.path) THEN '..' ELSE substr(e.path, length(rtrim(t.path, '/')) + 2) END AS name,  -- Its path from the root, as in `runs`.
  coalesce(e.owner, (SELECT min(value) FROM _run AS r CROSS JOIN _label ON run_id = r.id AND _label.name = 'owner' WHERE r.experiment = e.path)) AS owner,  -- The owner of its run. In a bucket, its label `owner`.
  e.checkpoint_count,  -- Checkpoints in its runs, whatever their status.
  e.file_bytes,  -- Length of their files.
  e.last_saved_at,  -- Their newest `saved_at`.
  c.path AS latest_checkpoint,  -- Its first complete checkpoint in the order that `ckptdb latest` uses.
  c.param_count,  -- That checkpoint's parameter count.
  c.step AS latest_step,  -- That checkpoint's step.
  iif(e.active_until NOT NULL, 'training', e.outcome) AS state  -- `training`, `finished` or `stopped`, as of its last scan. NULL if its records do not show which.
FROM _experiment AS e
JOIN _root AS t ON t.id = e.root_id
LEFT JOIN _checkpoint AS c ON c.id = e.latest_id;

DROP VIEW IF EXISTS settings;
CREATE VIEW settings AS
-- One row per scalar in a config of an experiment or of its logs, or in the settings inside its latest checkpoint.
SELECT
  e.path AS experiment,  -- The experiment's path or URL.
  f.document,  -- The config's path from the experiment, or its full path if it lies elsewhere.
  s.name,  -- Nested names are joined with `/`.
  s.value  -- A number where it is one. Booleans are 0 and 1, a list is JSON, and a secret is `[redacted]`.
FROM _experiment AS e
CROSS JOIN _config AS f ON f.experiment_id = e.id
CROSS JOIN _setting AS s ON s.json_id = f.json_id;

DROP VIEW IF EXISTS logs;
CREATE VIEW logs AS
-- One row per log that was found, whether or not it could be linked to an experiment.
SELECT
  k.path AS log,  -- The file, or the directory of an MLflow run. A run in a database is `mlflow.db/RUN_ID`.
  CASE k.kind WHEN 0 THEN 'tensorboard' WHEN 1 THEN 'csv' WHEN 2 THEN 'jsonl' WHEN 3 THEN 'trainer' WHEN 4 THEN 'wandb' ELSE 'mlflow' END AS kind,  -- `tensorboard`, `csv`, `jsonl`, `trainer`, `wandb` or `mlflow`.
  k.experiment,  -- The experiment that it belongs to. NULL if no link is shown.
  k.evidence  -- Why it is linked, or why not.
FROM _log_link AS k
WHERE k.kind NOT NULL;

DROP VIEW IF EXISTS curves;
CREATE VIEW curves AS
-- One row per experiment and logged scalar. The figures are exact: they cover all points, kept or not.
SELECT
  e.path AS experiment,  -- The experiment's path or URL.
  v.name,  -- Its tag, column or key.
  v.point_count,  -- The steps at which it was logged.
  v.last_step,  -- The highest of them.
  v.last_value,  -- The value there. NULL if it is not finite.
  v.min_value,  -- The lowest finite value.
  v.min_step,  -- The first step with that value.
  v.max_value,  -- The highest finite value.
  v.max_step,  -- The first step with that value.
  v.non_finite_step,  -- The first step with NaN or infinity.
  v.diverged_step  -- For the training loss, the step from which the newest attempt stayed NaN or infinite. NULL if it may only be unmeasured.
FROM _experiment AS e
CROSS JOIN _curve AS v ON v.experiment_id = e.id;

DROP VIEW IF EXISTS curve_points;
CREATE VIEW curve_points AS
-- One row per point kept. A long curve is thinned, but its first, last, lowest, highest and first non-finite points stay.
SELECT
  e.path AS experiment,  -- The experiment's path or URL.
  v.name,  -- The curve's name.
  p.step,  -- The step at which it was logged.
  iif(typeof(p.value) = 'text', NULL, p.value) AS value,  -- NULL if it is not finite.
  iif(typeof(p.value) = 'text', p.value, NULL) AS non_finite  -- `nan`, `inf` or `-inf` in that case.
FROM _experiment AS e
CROSS JOIN _curve AS v ON v.experiment_id = e.id
CROSS JOIN _point AS p ON p.experiment_id = e.id AND p.curve = v.curve;

DROP VIEW IF EXISTS metrics;
CREATE VIEW metrics AS
-- One row per checkpoint and metric: the scores inside it, then those in its name, and what was logged at its step if the log is shown to count as it does.
SELECT
  c.id AS checkpoint_id,  -- The checkpoint's id.
  c.path AS checkpoint,  -- The checkpoint's path or URL.
  r.path AS run,  -- The run's path or URL.
  c.step,  -- The checkpoint's step.
  m.name,  -- Nested names and list indices are joined with `/`.
  m.value,  -- NULL if it is not finite.
  m.non_finite,  -- `nan`, `inf` or `-inf` in that case.
  iif(coalesce(m.log, -1) < 0, c.path, (SELECT path FROM _log_link WHERE id = m.log)) AS source  -- The log file that it came from, or the checkpoint if it is in its files or its name.
FROM _metric AS m
JOIN _checkpoint AS c ON c.id = m.checkpoint_id
JOIN _run AS r ON r.id = c.run_id;

DROP VIEW IF EXISTS documents;
CREATE VIEW documents AS
-- One row per JSON item, `custom_metadata`, set of settings in a pickle, or small `*.json` file directly in a checkpoint or run.
SELECT
  c.id AS checkpoint_id,  -- The checkpoint's id. NULL for a document of the run itself.
  c.path AS checkpoint,  -- The checkpoint's path or URL. NULL for a document of the run itself.
  r.path AS run,  -- The run's path or URL.
  c.step,  -- The checkpoint's step. NULL for a document of the run itself.
  d.name,  -- The item's or file's name, or a key such as `custom_metadata` or `args`, with `ITEM/` before it if the checkpoint has items.
  j.json  -- Strict, compact JSON with sorted keys, and secrets redacted.
FROM _document AS d
JOIN _run AS r ON r.id = d.run_id
JOIN _json AS j ON j.id = d.json_id
LEFT JOIN _checkpoint AS c ON c.id = d.checkpoint_id;

DROP VIEW IF EXISTS pointers;
CREATE VIEW pointers AS
-- One row per place that names a checkpoint, and per checkpoint that it may mean.
SELECT
  p.source,  -- The file that names it.
  nullif(p.name, '') AS name,  -- The key, with nested names joined by `/`. NULL if the file holds nothing else.
  CASE p.kind WHEN 0 THEN 'best' WHEN 2 THEN 'base' WHEN 3 THEN 'other' ELSE 'resume' END AS kind,  -- `best`, `resume`, `base` or `other`.
  p.experiment,  -- The source's experiment. NULL if it lies in none, as a queued job's config does.
  p.value,  -- The path or the step, as the source gives it.
  c.path AS checkpoint,  -- The checkpoint that it names. NULL if that is gone.
  s.path AS source_checkpoint  -- The checkpoint that the source lies in, if any.
FROM _pointer AS p
LEFT JOIN _checkpoint AS c ON c.id = p.target_id
LEFT JOIN _checkpoint AS s ON s.id = p.source_id;

DROP VIEW IF EXISTS labels;
CREATE VIEW labels AS
-- One row per run and label, from `--label`.
SELECT
  r.path AS run,  -- The run's path or URL.
  l.name,  -- The name in braces.
  l.value  -- The part of the run's name that it matched.
FROM _label AS l
JOIN _run AS r ON r.id = l.run_id;
