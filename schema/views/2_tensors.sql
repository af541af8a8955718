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
  coalesce(l.keys, '["' || replace(coalesce(l.path, f.path_start || l.name), '/', '","') || '"]') AS keys,  -- The leaf's exact identity, as a JSON array.
  CAST(coalesce(l.path, f.path_start || l.name) AS TEXT) AS path,  -- The keys joined with `/`, without the final `value` that NNX adds.
  f.role,  -- `param`, `optimizer`, `ema`, `batch_stats`, `rng`, `counter`, `copy` or `other`.
  l.name,  -- The weight's name in the model. Its optimizer slots and EMA copy share it.
  f.slot,  -- The optimizer's slot, such as `mu`.
  l.layer,  -- The number in the first part of `name` that looks like `block_3`.
  iif(typeof(l.pattern) = 'integer', substr(l.name, 1, l.pattern) || '*' || substr(l.name, l.pattern + length(l.layer) + 1),
      coalesce(l.pattern, l.name)) AS pattern,  -- `name` with the layer's number as `*`.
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
JOIN _tree_leaf AS l ON l.tree_id = i.tree_id
CROSS JOIN _leaf_type AS f ON f.tree_id = l.tree_id AND f.type = l.type;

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
  coalesce(l.keys, '["' || replace(coalesce(l.path, f.path_start || l.name), '/', '","') || '"]') AS keys,
  CAST(coalesce(l.path, f.path_start || l.name) AS TEXT) AS path,
  f.role,
  l.name,
  f.slot,
  l.layer,
  iif(typeof(l.pattern) = 'integer', substr(l.name, 1, l.pattern) || '*' || substr(l.name, l.pattern + length(l.layer) + 1),
      coalesce(l.pattern, l.name)) AS pattern,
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
JOIN _tree_leaf AS l ON l.tree_id = i.tree_id
CROSS JOIN _leaf_type AS f ON f.tree_id = l.tree_id AND f.type = l.type
WHERE f.is_tensor;

DROP VIEW IF EXISTS tree_tensors;
CREATE VIEW tree_tensors AS
-- One row per tensor of each distinct tree: the quick way to search all runs.
SELECT
  l.tree_id,  -- Joins to `items`.
  l.position,  -- The leaf's place in its tree, from 0, in the natural order of the keys.
  coalesce(l.keys, '["' || replace(coalesce(l.path, f.path_start || l.name), '/', '","') || '"]') AS keys,  -- The leaf's exact identity, as a JSON array.
  CAST(coalesce(l.path, f.path_start || l.name) AS TEXT) AS path,  -- The keys joined with `/`, without the final `value` that NNX adds.
  f.role,  -- `param`, `optimizer`, `ema`, `batch_stats`, `rng`, `counter`, `copy` or `other`.
  l.name,  -- The weight's name in the model. Its optimizer slots and EMA copy share it.
  f.slot,  -- The optimizer's slot, such as `mu`.
  l.layer,  -- The number in the first part of `name` that looks like `block_3`.
  iif(typeof(l.pattern) = 'integer', substr(l.name, 1, l.pattern) || '*' || substr(l.name, l.pattern + length(l.layer) + 1),
      coalesce(l.pattern, l.name)) AS pattern,  -- `name` with the layer's number as `*`.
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
FROM _tree_leaf AS l
CROSS JOIN _leaf_type AS f ON f.tree_id = l.tree_id AND f.type = l.type
-- The last term is always true. It makes the planner search each tree once, rather than each item's tree anew.
WHERE f.is_tensor AND likelihood(l.type != -1, 0.001);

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
  s.elements,  -- Their elements. Packed weights count what they stand for, and their scales count nothing.
  s.logical_bytes,  -- Their size in memory.
  s.stored_bytes  -- Their size as compressed.
FROM _role_size AS s
JOIN _item AS i ON i.id = s.item_id AND i.checkpoint_id = s.checkpoint_id
JOIN _checkpoint AS c ON c.id = s.checkpoint_id
JOIN _run AS r ON r.id = c.run_id;
