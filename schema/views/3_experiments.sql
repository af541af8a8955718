DROP VIEW IF EXISTS metrics;
CREATE VIEW metrics AS
-- One row per checkpoint and metric.
SELECT
  c.id AS checkpoint_id,  -- The checkpoint's id.
  c.path AS checkpoint,  -- The checkpoint's path or URL.
  r.path AS run,  -- The run's path or URL.
  c.step,  -- The checkpoint's step.
  m.name,  -- Nested names and list indices are joined with `/`.
  m.value,  -- NULL if it is not finite.
  m.non_finite  -- `nan`, `inf` or `-inf` in that case.
FROM _metric AS m
JOIN _checkpoint AS c ON c.id = m.checkpoint_id
JOIN _run AS r ON r.id = c.run_id;

DROP VIEW IF EXISTS documents;
CREATE VIEW documents AS
-- One row per JSON item, `custom_metadata`, or small `*.json` file directly in a checkpoint or run.
SELECT
  c.id AS checkpoint_id,  -- The checkpoint's id. NULL for a document of the run itself.
  c.path AS checkpoint,  -- The checkpoint's path or URL. NULL for a document of the run itself.
  r.path AS run,  -- The run's path or URL.
  c.step,  -- The checkpoint's step. NULL for a document of the run itself.
  d.name,  -- The item's or file's name, `custom_metadata`, or `ITEM/custom_metadata`.
  j.json  -- Strict, compact JSON with sorted keys, and secrets redacted.
FROM _document AS d
JOIN _run AS r ON r.id = d.run_id
JOIN _json AS j ON j.id = d.json_id
LEFT JOIN _checkpoint AS c ON c.id = d.checkpoint_id;

DROP VIEW IF EXISTS labels;
CREATE VIEW labels AS
-- One row per run and label, from `--label`.
SELECT
  r.path AS run,  -- The run's path or URL.
  l.name,  -- The name in braces.
  l.value  -- The part of the run's name that it matched.
FROM _label AS l
JOIN _run AS r ON r.id = l.run_id;
