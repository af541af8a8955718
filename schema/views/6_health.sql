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
