DROP VIEW IF EXISTS scans;
CREATE VIEW scans AS
-- One row per scan of a root.
SELECT
  id AS scan_id,  -- Rises with time.
  root,  -- The root, or the root above it that has since replaced it.
  started_at,  -- When it started.
  seconds,  -- How long it took.
  status,  -- `ok`; `partial` if some storage could not be read; `failed` if the root could not.
  added,  -- Checkpoints that were new.
  changed,  -- Checkpoints whose files, or the options that affect them, had changed.
  unchanged,  -- Checkpoints that were as before.
  removed,  -- Checkpoints that were gone.
  checkpoint_count,  -- Checkpoints in the whole root afterwards.
  file_bytes,  -- Length of their files.
  scope,  -- What was crawled: the root, or a part of it.
  is_lower_bound,  -- 1 if some part of the whole root was unread afterwards, so that the totals may lack it.
  newly_read_bytes,  -- The part of `file_bytes` that was there before, and that earlier scans could not read.
  capacity_bytes,  -- The size of the root's file system. NULL in a bucket.
  free_bytes,  -- What users could still write to it.
  other_growth_bytes  -- How much the root's other files grew since the scan before. NULL for its first scan, and for one that read a place that was unreadable.
FROM _scan;

DROP VIEW IF EXISTS run_history;
CREATE VIEW run_history AS
-- One row per run and scan that changed its count or size. Both are 0 once the run is gone.
SELECT
  h.scan_id,  -- Joins to `scans`.
  s.started_at AS scanned_at,  -- When that scan started.
  h.run,  -- The run's path or URL.
  h.checkpoint_count,  -- Checkpoints in it afterwards.
  h.file_bytes,  -- Length of their files.
  h.newly_read_bytes  -- The part of the change that is no growth: earlier scans could not read it.
FROM _run_history AS h
JOIN _scan AS s ON s.id = h.scan_id;

DROP VIEW IF EXISTS removed_checkpoints;
CREATE VIEW removed_checkpoints AS
-- One row per time that a checkpoint left the index.
SELECT
  path AS checkpoint,  -- Its path or URL.
  run,  -- Its run's path or URL.
  step,  -- Its step.
  file_bytes,  -- Length of its files when last seen.
  first_seen_at,  -- When the scan that first found it started.
  removed_at,  -- When the scan that found it gone started.
  reason  -- `vanished`, `excluded` by an option, or `pruned` into the `trash`.
FROM _removed;
