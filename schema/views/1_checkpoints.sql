DROP VIEW IF EXISTS meta;
CREATE VIEW meta AS
-- One row per fact about the index.
SELECT
  name,  -- `schema_version` or `ckptdb_version`.
  value  -- Its value.
FROM _meta;

DROP VIEW IF EXISTS roots;
CREATE VIEW roots AS
-- One row per directory, bucket prefix or file given to `index`.
SELECT
  path AS root,  -- Its path or URL, with symlinks resolved.
  scanned_at,  -- When the last scan of any part of it started.
  succeeded_at,  -- When the last scan that read all of it started.
  checkpoint_count,  -- Checkpoints in it.
  file_bytes,  -- Length of their files.
  other_bytes,  -- Length of the files that are in no checkpoint.
  options,  -- The options that it remembers, one `name=value` a line.
  CASE
    WHEN EXISTS (SELECT 1 FROM gaps WHERE location = path AND checkpoint_id IS NULL) THEN 'failed'
    WHEN EXISTS (SELECT 1 FROM gaps WHERE location = path
                 OR (location >= rtrim(path, '/') || '/' AND location < rtrim(path, '/') || '0')) THEN 'partial'
    ELSE 'ok'
  END AS status,  -- `failed` if it cannot be read, `partial` until every part of it has been read, else `ok`.
  (SELECT coalesce(sum(file_bytes), 0) FROM _folder WHERE root_id = _root.id AND instr(path, '/.ckptdb-trash/')) AS trash_bytes,  -- The part of `other_bytes` that is in the `trash`.
  capacity_bytes,  -- The size of its file system. NULL in a bucket.
  free_bytes,  -- What users could still write to that file system at the last scan.
  days_until_full  -- From that scan, if free space falls as fast as over the week before. NULL if it did not fall, or until two scans lie 12 hours apart.
FROM _root;

DROP VIEW IF EXISTS runs;
CREATE VIEW runs AS
-- One row per directory that holds checkpoints.
SELECT
  r.path AS run,  -- Its path or URL.
  t.path AS root,  -- The root that it is in.
  r.name,  -- Its path from the root: `.` for the root itself, `..` if the root is one of its checkpoints.
  coalesce(r.owner, (SELECT value FROM _label WHERE run_id = r.id AND name = 'owner')) AS owner,  -- The directory's owner. In a bucket, its label `owner`.
  r.checkpoint_count,  -- Checkpoints in it, whatever their status.
  r.file_bytes,  -- Length of their files.
  r.first_step,  -- Their lowest step.
  r.last_saved_at,  -- Their newest `saved_at`.
  c.path AS latest_checkpoint,  -- Its first complete checkpoint in the order that `ckptdb latest` uses, which is usually the highest step.
  c.step AS latest_step,  -- That checkpoint's step.
  c.param_count,  -- That checkpoint's parameter count.
  c.architecture,  -- That checkpoint's architecture.
  r.experiment,  -- The experiment that it belongs to.
  (SELECT path FROM _checkpoint WHERE id = r.last_good_id) AS last_good_checkpoint  -- Its first good checkpoint in that order.
FROM _run AS r
JOIN _root AS t ON t.id = r.root_id
LEFT JOIN _checkpoint AS c ON c.id = r.latest_id;

DROP VIEW IF EXISTS checkpoints;
CREATE VIEW checkpoints AS
-- One row per checkpoint: all that was saved at one step.
SELECT
  c.id AS checkpoint_id,  -- The checkpoint's id.
  c.path AS checkpoint,  -- The checkpoint's path or URL.
  r.path AS run,  -- The run's path or URL.
  t.path AS root,  -- The root that it is in.
  c.step,  -- The step in its name, if there is one.
  c.series,  -- Its name without the step: `actor` for `actor_100`, empty for `100`.
  c.status,  -- `complete`, `metadata_only`, `unreadable`, `damaged` or `incomplete`.
  c.is_latest,  -- 1 for the complete checkpoint with the highest step in its run and series.
  coalesce(c.owner, (SELECT value FROM _label WHERE run_id = c.run_id AND name = 'owner')) AS owner,  -- The owner of its directory or file. In a bucket, its run's label `owner`.
  c.saved_at,  -- The commit time, else the newest file's modification time.
  c.save_seconds,  -- From the start of the save to its commit.
  c.first_seen_at,  -- When the scan that first found it started.
  c.file_count,  -- The number of its files.
  c.file_bytes,  -- The total length of its files.
  c.disk_bytes,  -- The blocks allocated to them. In a bucket, their length.
  c.architecture,  -- A hash of its parameters' names and shapes. Compare it within one index.
  c.tensor_count,  -- Leaves that are arrays or numbers.
  c.param_count,  -- Elements of the tensors whose role is `param`, with packed weights as if unpacked.
  c.min_param_count,  -- `param_count` if that is known, else the best lower bound.
  c.logical_bytes,  -- Size of all its tensors in memory.
  c.stored_bytes,  -- Size of their chunks, as compressed. NULL if any is inside msgpack.
  c.storage_class,  -- In a bucket, the class that holds most of its bytes.
  c.step_is_certain OR c.step_is_confirmed AS step_is_certain,  -- 1 if more than a number in its name shows that `step` is a training step.
  c.framework,  -- Whose layout it has, such as `orbax` or `levanter`, where its files prove that.
  c.experiment,  -- Its run's experiment, or itself if it is a final model that holds its job's steps or logs.
  c.status = 'complete' AND c.not_good_because IS NULL AS is_good,  -- 1 if training can resume from it.
  c.not_good_because,  -- Why a complete checkpoint is not good.
  (SELECT scrubbed_at FROM _value_total WHERE checkpoint_id = c.id) AS scrubbed_at,  -- When `scrub` last read its values. NULL for a copy that only has its original's digests.
  (SELECT weights_digest FROM _value_total WHERE checkpoint_id = c.id) AS weights_digest,  -- A hash of its parameters' names and digests, the same in any format or sharding.
  (SELECT non_finite_count FROM _value_total WHERE checkpoint_id = c.id) AS non_finite_count,  -- NaNs and infinities in its `param`, `ema` and `optimizer` tensors.
  c.global_step,  -- The step that the save itself records, under this name or one like `step`, `iteration` or `iter_num`.
  c.epoch,  -- The epoch that the save itself records. It may count from 0 or from 1, and may have a fraction.
  c.step_unit,  -- What `step` counts, where that is shown: `step`, `epoch` or `save`.
  c.has_optimizer,  -- 1 if it holds optimizer state.
  c.archive  -- The tar or zip that it lies in, or the outermost of several. Its bytes are then its share of that file's.
FROM _checkpoint AS c
JOIN _run AS r ON r.id = c.run_id
JOIN _root AS t ON t.id = c.root_id;

DROP VIEW IF EXISTS items;
CREATE VIEW items AS
-- One row per saved PyTree.
SELECT
  i.id AS item_id,  -- The item's id.
  i.path AS item,  -- Its path or URL.
  i.name,  -- Its path in the checkpoint, or its own name if it is the checkpoint.
  c.id AS checkpoint_id,  -- The checkpoint's id.
  c.path AS checkpoint,  -- The checkpoint's path or URL.
  r.path AS run,  -- The run's path or URL.
  c.step,  -- The checkpoint's step.
  i.status,  -- One of the statuses of `checkpoints`. A checkpoint's is at least as bad as that of its worst item.
  i.format,  -- `ocdbt+zarr2`, `ocdbt+zarr3`, `zarr2`, `zarr3`, `msgpack`, `safetensors`, `torch`, `torchscript`, `dcp`, `pickle`, `gguf`, `npz`, `eqx`, `keras`, `tensorflow` or `onnx`.
  t.structure,  -- A hash of its keys, shapes and dtypes, the same on every machine and in every release.
  i.tree_id,  -- Joins to `tree_tensors`.
  i.tensor_count,  -- Leaves that are arrays or numbers.
  i.param_count,  -- Elements of the tensors whose role is `param`, with packed weights as if unpacked.
  i.min_param_count,  -- `param_count` if that is known, else the best lower bound.
  i.logical_bytes,  -- Size of all its tensors in memory.
  i.stored_bytes,  -- Size of their chunks, as compressed. NULL if any is inside msgpack.
  i.file_id  -- The same for items whose files are hard links of one another. NULL in a bucket.
FROM _item AS i
JOIN _checkpoint AS c ON c.id = i.checkpoint_id
JOIN _run AS r ON r.id = c.run_id
LEFT JOIN _tree AS t ON t.id = i.tree_id;
