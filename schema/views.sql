-- The public interface. Views and columns may be added, and never renamed or removed.
-- They use plain SQL only, so that any SQLite 3.37 can run them. They are made anew after each migration, so a change
-- here needs a new migration, if only an empty one. tools/view-docs turns the comments into docs/views.md.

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
  options  -- The options that it remembers, one `name=value` a line.
FROM _root;

DROP VIEW IF EXISTS runs;
CREATE VIEW runs AS
-- One row per directory that holds checkpoints.
SELECT
  r.path AS run,  -- Its path or URL.
  t.path AS root,  -- The root that it is in.
  r.name,  -- Its path from the root: `.` for the root itself, `..` if the root is one of its checkpoints.
  r.owner,  -- The directory's owner. NULL in a bucket.
  r.checkpoint_count,  -- Checkpoints in it, whatever their status.
  r.file_bytes,  -- Length of their files.
  r.first_step,  -- Their lowest step.
  r.last_saved_at,  -- Their newest `saved_at`.
  c.path AS latest_checkpoint,  -- The complete checkpoint with the highest step. Ties go to the newest.
  c.step AS latest_step,  -- That checkpoint's step.
  c.param_count,  -- That checkpoint's parameter count.
  c.architecture  -- That checkpoint's architecture.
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
  c.owner,  -- The owner of its directory or file. NULL in a bucket.
  c.saved_at,  -- The commit time, else the newest file's modification time.
  c.save_seconds,  -- From the start of the save to its commit.
  c.first_seen_at,  -- When the scan that first found it started.
  c.file_count,  -- The number of its files.
  c.file_bytes,  -- The total length of its files.
  c.disk_bytes,  -- The blocks allocated to them. In a bucket, their length.
  c.architecture,  -- A hash of its parameters' names and shapes. Compare it within one index.
  c.tensor_count,  -- Leaves that are arrays or numbers.
  c.param_count,  -- Elements of the tensors whose role is `param`.
  c.min_param_count,  -- `param_count` if that is known, else the best lower bound.
  c.logical_bytes,  -- Size of all its tensors in memory.
  c.stored_bytes,  -- Size of their chunks, as compressed. NULL if any is inside msgpack.
  c.storage_class  -- In a bucket, the class that holds most of its bytes.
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
  i.format,  -- `ocdbt+zarr2`, `ocdbt+zarr3`, `zarr2`, `zarr3` or `msgpack`.
  t.structure,  -- A hash of its keys, shapes and dtypes, the same on every machine and in every release.
  i.tree_id,  -- Joins to `tree_tensors`.
  i.tensor_count,  -- Leaves that are arrays or numbers.
  i.param_count,  -- Elements of the tensors whose role is `param`.
  i.min_param_count,  -- `param_count` if that is known, else the best lower bound.
  i.logical_bytes,  -- Size of all its tensors in memory.
  i.stored_bytes  -- Size of their chunks, as compressed. NULL if any is inside msgpack.
FROM _item AS i
JOIN _checkpoint AS c ON c.id = i.checkpoint_id
JOIN _run AS r ON r.id = c.run_id
LEFT JOIN _tree AS t ON t.id = i.tree_id;

DROP VIEW IF EXISTS leaves;
CREATE VIEW leaves AS
-- One row per leaf of an item: tensors, and also strings, None and empty containers.
SELECT
  i.id AS item_id,  -- The item's id.
  l.position,  -- The leaf's place in its tree, from 0, in the natural order of the keys.
  i.path AS item,  -- The item's path or URL.
  c.id AS checkpoint_id,  -- The checkpoint's id.
  c.path AS checkpoint,  -- The checkpoint's path or URL.
  r.path AS run,  -- The run's path or URL.
  c.step,  -- The checkpoint's step.
  coalesce(l.keys, '["' || replace(l.path, '/', '","') || '"]') AS keys,  -- The leaf's exact identity, as a JSON array.
  l.path,  -- The keys joined with `/`, without the final `value` that NNX adds.
  l.role,  -- `param`, `optimizer`, `ema`, `batch_stats`, `rng`, `counter` or `other`.
  l.name,  -- The weight's name in the model. Its optimizer slots and EMA copy share it.
  l.slot,  -- The optimizer's slot, such as `mu`.
  l.layer,  -- The number in the first part of `name` that looks like `block_3`.
  coalesce(l.pattern, l.name) AS pattern,  -- `name` with the layer's number as `*`.
  f.value_type,  -- Orbax's name for the kind of leaf, such as `jax.Array`.
  f.dtype,  -- NumPy's name for the stored type.
  f.shape,  -- The true, global shape, as a JSON array.
  f.rank,  -- The number of dimensions.
  f.elements,  -- The product of `shape`.
  f.logical_bytes,  -- `elements` times the size of `dtype`.
  (SELECT CAST(nullif(trim(substr(s.sizes, (l.position & 63) * s.width + 1, s.width)), '-') AS INTEGER)
   FROM _stored AS s WHERE s.id = (i.id << 20) + (l.position >> 6)) AS stored_bytes,  -- Length of its chunks, as compressed.
  f.write_shape,  -- One device's piece, as `_METADATA` has it.
  f.min_elements,  -- `elements` if that is known, else the best lower bound.
  f.mesh,  -- The devices that it was saved from, such as `{"data":4}`.
  f.partition_spec  -- How it was spread over them, such as `["data",null]`.
FROM _item AS i
JOIN _checkpoint AS c ON c.id = i.checkpoint_id
JOIN _run AS r ON r.id = c.run_id
JOIN _leaf AS l ON l.tree_id = i.tree_id
CROSS JOIN _form AS f ON f.tree_id = l.tree_id AND f.form = l.form;

DROP VIEW IF EXISTS tensors;
CREATE VIEW tensors AS
-- One row per leaf that is an array or a number. The columns are those of `leaves`.
SELECT
  i.id AS item_id,
  l.position,
  i.path AS item,
  c.id AS checkpoint_id,
  c.path AS checkpoint,
  r.path AS run,
  c.step,
  coalesce(l.keys, '["' || replace(l.path, '/', '","') || '"]') AS keys,
  l.path,
  l.role,
  l.name,
  l.slot,
  l.layer,
  coalesce(l.pattern, l.name) AS pattern,
  f.value_type,
  f.dtype,
  f.shape,
  f.rank,
  f.elements,
  f.logical_bytes,
  (SELECT CAST(nullif(trim(substr(s.sizes, (l.position & 63) * s.width + 1, s.width)), '-') AS INTEGER)
   FROM _stored AS s WHERE s.id = (i.id << 20) + (l.position >> 6)) AS stored_bytes,
  f.write_shape,
  f.min_elements,
  f.mesh,
  f.partition_spec
FROM _item AS i
JOIN _checkpoint AS c ON c.id = i.checkpoint_id
JOIN _run AS r ON r.id = c.run_id
JOIN _leaf AS l ON l.tree_id = i.tree_id
CROSS JOIN _form AS f ON f.tree_id = l.tree_id AND f.form = l.form
WHERE f.is_tensor;

DROP VIEW IF EXISTS tree_tensors;
CREATE VIEW tree_tensors AS
-- One row per tensor of each distinct tree: the quick way to search all runs.
SELECT
  l.tree_id,  -- Joins to `items`.
  l.position,  -- The leaf's place in its tree, from 0, in the natural order of the keys.
  coalesce(l.keys, '["' || replace(l.path, '/', '","') || '"]') AS keys,  -- The leaf's exact identity, as a JSON array.
  l.path,  -- The keys joined with `/`, without the final `value` that NNX adds.
  l.role,  -- `param`, `optimizer`, `ema`, `batch_stats`, `rng`, `counter` or `other`.
  l.name,  -- The weight's name in the model. Its optimizer slots and EMA copy share it.
  l.slot,  -- The optimizer's slot, such as `mu`.
  l.layer,  -- The number in the first part of `name` that looks like `block_3`.
  coalesce(l.pattern, l.name) AS pattern,  -- `name` with the layer's number as `*`.
  f.value_type,  -- Orbax's name for the kind of leaf, such as `jax.Array`.
  f.dtype,  -- NumPy's name for the stored type.
  f.shape,  -- The true, global shape, as a JSON array.
  f.rank,  -- The number of dimensions.
  f.elements,  -- The product of `shape`.
  f.logical_bytes,  -- `elements` times the size of `dtype`.
  f.write_shape,  -- One device's piece, as `_METADATA` has it.
  f.min_elements,  -- `elements` if that is known, else the best lower bound.
  f.mesh,  -- The devices that it was saved from, such as `{"data":4}`.
  f.partition_spec  -- How it was spread over them, such as `["data",null]`.
FROM _leaf AS l
CROSS JOIN _form AS f ON f.tree_id = l.tree_id AND f.form = l.form
-- The last term is always true. It makes the planner search each tree once, rather than each item's tree anew.
WHERE f.is_tensor AND likelihood(l.role != '', 0.001);

DROP VIEW IF EXISTS role_sizes;
CREATE VIEW role_sizes AS
-- One row per item and role.
SELECT
  s.item_id,  -- The item's id.
  c.id AS checkpoint_id,  -- The checkpoint's id.
  c.path AS checkpoint,  -- The checkpoint's path or URL.
  r.path AS run,  -- The run's path or URL.
  c.step,  -- The checkpoint's step.
  s.role,  -- The role.
  s.tensor_count,  -- The number of tensors with this role.
  s.elements,  -- Their elements.
  s.logical_bytes,  -- Their size in memory.
  s.stored_bytes  -- Their size as compressed.
FROM _role_size AS s
JOIN _checkpoint AS c ON c.id = s.checkpoint_id
JOIN _run AS r ON r.id = c.run_id;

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

DROP VIEW IF EXISTS aliases;
CREATE VIEW aliases AS
-- One row per symlink to a checkpoint.
SELECT
  k.path AS alias,  -- The symlink's path.
  c.id AS checkpoint_id,  -- The checkpoint's id.
  c.path AS checkpoint,  -- The checkpoint's path or URL.
  r.path AS run,  -- The run's path or URL.
  c.step  -- The checkpoint's step.
FROM _link AS k
JOIN _checkpoint AS c ON c.path = k.target
JOIN _run AS r ON r.id = c.run_id;

DROP VIEW IF EXISTS symlinks;
CREATE VIEW symlinks AS
-- One row per symlink to a directory. A directory's symlinks to files get one row for each directory that they point into.
SELECT
  path AS symlink,  -- The symlink's path.
  target  -- Where it leads, with all symlinks resolved.
FROM _link;

DROP VIEW IF EXISTS folders;
CREATE VIEW folders AS
-- One row per directory that has files outside any checkpoint. They add up to `roots.other_bytes`.
SELECT
  f.path AS folder,  -- Its path or URL.
  t.path AS root,  -- The root that it is in.
  f.owner,  -- The directory's owner. NULL in a bucket.
  f.file_count,  -- The number of such files directly in it.
  f.file_bytes,  -- Their length.
  f.disk_bytes  -- The blocks allocated to them.
FROM _folder AS f
JOIN _root AS t ON t.id = f.root_id
WHERE f.file_count > 0;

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
  scope  -- What was crawled: the root, or a part of it.
FROM _scan;

DROP VIEW IF EXISTS run_history;
CREATE VIEW run_history AS
-- One row per run and scan that changed its count or size. Both are 0 once the run is gone.
SELECT
  h.scan_id,  -- Joins to `scans`.
  s.started_at AS scanned_at,  -- When that scan started.
  h.run,  -- The run's path or URL.
  h.checkpoint_count,  -- Checkpoints in it afterwards.
  h.file_bytes  -- Length of their files.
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
  reason  -- `vanished`, or `excluded` by an option.
FROM _removed;
