DROP VIEW IF EXISTS tensor_values;
CREATE VIEW tensor_values AS
-- One row per tensor whose values `scrub` has read.
SELECT
  i.id AS item_id,  -- The item's id.
  l.position,  -- The leaf's place in its tree. With `item_id`, it joins to `tensors`.
  i.path AS item,  -- The item's path or URL.
  c.id AS checkpoint_id,  -- The checkpoint's id.
  c.path AS checkpoint,  -- The checkpoint's path or URL.
  r.path AS run,  -- The run's path or URL.
  c.step,  -- The checkpoint's step.
  coalesce(l.keys, '["' || replace(coalesce(l.path, f.path_start || l.name), '/', '","') || '"]') AS keys,  -- The leaf's exact identity, as a JSON array.
  CAST(coalesce(l.path, f.path_start || l.name) AS TEXT) AS path,  -- The keys joined with `/`, as in `tensors`.
  f.role,  -- The role, as in `tensors`.
  l.name,  -- The weight's name in the model.
  f.slot,  -- The optimizer's slot, such as `mu`.
  f.dtype,  -- NumPy's name for the stored type.
  printf('%016x', v.digest) AS digest,  -- [A hash](values.md#the-digest) of its dtype, shape and elements, as first read.
  v.nan_count,  -- Elements that are NaN. NULL, like the next six, if the dtype cannot be interpreted.
  v.inf_count,  -- Elements that are infinite.
  v.zero_count,  -- Elements that are zero, of either sign.
  iif(typeof(v.min_value) = 'integer', (v.min_value >> 6) * 1.0 / (1 << (v.min_value & 63)), v.min_value) AS min_value,  -- The lowest finite element. NULL, like the next three, if there is none or they are complex.
  iif(typeof(v.max_value) = 'integer', (v.max_value >> 6) * 1.0 / (1 << (v.max_value & 63)), v.max_value) AS max_value,  -- The highest finite element.
  iif(typeof(v.mean) = 'integer', (v.mean >> 6) * 1.0 / (1 << (v.mean & 63)), v.mean) AS mean,  -- The mean of the finite elements.
  iif(typeof(v.rms) = 'integer', (v.rms >> 6) * 1.0 / (1 << (v.rms & 63)), v.rms) AS rms,  -- Their root mean square.
  l.layer,  -- The layer's number, as in `tensors`.
  iif(typeof(l.pattern) = 'integer', substr(l.name, 1, l.pattern) || '*' || substr(l.name, l.pattern + length(l.layer) + 1),
      coalesce(l.pattern, l.name)) AS pattern,  -- `name` with the layer's number as `*`.
  f.shape,  -- The shape, as a JSON array.
  f.elements,  -- The product of `shape`.
  f.logical_bytes,  -- Its size in memory.
  v.is_changed  -- 1 if the last reading gave another digest, although the files look the same.
FROM _item AS i
JOIN _checkpoint AS c ON c.id = i.checkpoint_id
JOIN _run AS r ON r.id = c.run_id
CROSS JOIN _value_set AS s ON s.path = i.path AND s.item_id = i.id
CROSS JOIN _tree_leaf AS l ON l.tree_id = i.tree_id
CROSS JOIN _value AS v ON v.id = (s.id << 21) + l.position
CROSS JOIN _leaf_type AS f ON f.tree_id = l.tree_id AND f.type = l.type;
