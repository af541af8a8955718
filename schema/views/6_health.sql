DROP VIEW IF EXISTS problems;
CREATE VIEW problems AS
-- One row per current problem.
SELECT
  p.location,  -- The file or directory at fault.
  p.checkpoint_id,  -- The checkpoint's id. NULL outside checkpoints.
  c.path AS checkpoint,  -- The checkpoint's path or URL.
  p.severity,  -- `error`, `warning` or `info`.
  p.code,  -- The cause, for programs.
  p.message  -- The cause and what to do, for people.
FROM _problem AS p
LEFT JOIN _checkpoint AS c ON c.id = p.checkpoint_id;

DROP VIEW IF EXISTS findings;
CREATE VIEW findings AS
-- One row per thing that `check` reports, as of the last update.
SELECT
  f.severity,  -- `error`, `warning` or `info`. An error makes `check` fail.
  f.code,  -- The cause, for programs.
  f.location,  -- The file, directory or run at fault.
  c.path AS checkpoint,  -- The checkpoint's path or URL. For a finding about a run, its first bad checkpoint.
  r.path AS run,  -- The run's path or URL. NULL outside runs, and for a run that is gone.
  coalesce(f.experiment, c.experiment, r.experiment, r.path) AS experiment,  -- The experiment that it belongs to.
  g.path AS last_good,  -- The checkpoint to resume from instead.
  f.message,  -- The cause and what to do, for people.
  f.first_seen_at,  -- When the update that first found it started.
  f.checkpoint_id,  -- The checkpoint's id.
  coalesce(t.path, (
    SELECT path FROM _root WHERE path <= f.location AND instr(f.location || '/', rtrim(path, '/') || '/') = 1
    ORDER BY path DESC LIMIT 1)) AS root  -- The root that it is in. NULL for a root that no scan has ever read.
FROM _finding AS f
LEFT JOIN _run AS r ON r.id = f.run_id
LEFT JOIN _checkpoint AS c ON c.id = f.checkpoint_id
LEFT JOIN _checkpoint AS g ON g.id = f.last_good_id
LEFT JOIN _root AS t ON t.id = coalesce(c.root_id, r.root_id)
WHERE f.is_current;

DROP VIEW IF EXISTS gaps;
CREATE VIEW gaps AS
-- One row per place that its last scan could not read. A size that covers one is a lower bound.
SELECT
  location,  -- The file or directory.
  checkpoint_id,  -- The id of the checkpoint that it is in. NULL outside checkpoints.
  code  -- The cause, as in `problems`.
FROM _problem
WHERE (checkpoint_id IS NOT NULL OR run_id IS NULL)
  AND code IN ('permission_denied', 'io_error', 'changed_during_scan', 'root_missing');
