-- These two replace _form and _leaf, which repeated each name in its path and its pattern.

-- All of a leaf but its name. A tree's leaves share a few of these.
CREATE TABLE _leaf_type (
  tree_id INTEGER NOT NULL,
  type INTEGER NOT NULL,
  role TEXT NOT NULL,
  slot TEXT,
  path_start TEXT,  -- What comes before the name, in a path that ends with it.
  is_tensor INTEGER NOT NULL,
  value_type TEXT,
  dtype TEXT,
  shape TEXT,
  rank INTEGER,
  elements INTEGER,
  logical_bytes INTEGER,
  write_shape TEXT,
  min_elements INTEGER,
  mesh TEXT,
  partition_spec TEXT,
  PRIMARY KEY (tree_id, type)
) WITHOUT ROWID;

CREATE TABLE _tree_leaf (
  tree_id INTEGER NOT NULL,
  position INTEGER NOT NULL,
  type INTEGER NOT NULL,
  name TEXT,
  layer INTEGER,
  pattern,    -- NULL if it is `name`. A number counts the characters of `name` before the digits of `layer`.
  path TEXT,  -- NULL if it is `path_start` and `name`.
  keys TEXT,  -- NULL if they are the parts of the path.
  PRIMARY KEY (tree_id, position)
) WITHOUT ROWID;

CREATE TEMP TABLE type_of AS SELECT tree_id, form, role, slot, min(position) AS type FROM _leaf GROUP BY 1, 2, 3, 4;
CREATE INDEX temp.type_of_leaf ON type_of (tree_id, form, role, slot);

INSERT INTO _leaf_type
SELECT tree_id, type, role, slot, NULL, is_tensor, value_type, dtype, shape, rank, elements, logical_bytes, write_shape,
  min_elements, mesh, partition_spec
FROM type_of CROSS JOIN _form USING (tree_id, form);

INSERT INTO _tree_leaf
SELECT l.tree_id, position, type, name, layer, pattern, path, keys
FROM _leaf AS l CROSS JOIN type_of AS t ON (t.tree_id, t.form, t.role, t.slot) IS (l.tree_id, l.form, l.role, l.slot);

DROP TABLE temp.type_of;
DROP TABLE _leaf;
DROP TABLE _form;

DROP TRIGGER _tree_deleted;
CREATE TRIGGER _tree_deleted AFTER DELETE ON _tree BEGIN
  DELETE FROM _tree_leaf WHERE tree_id = old.id;
  DELETE FROM _leaf_type WHERE tree_id = old.id;
END;
