-- The steps of a run import the same names, so each distinct set is stored once. The next scan fills these tables.
CREATE TABLE _import_set (
  id INTEGER PRIMARY KEY,
  identity TEXT NOT NULL UNIQUE,  -- A hash of the next two columns.
  names TEXT NOT NULL,  -- A JSON object from each name to whether it is allowed.
  obstacle TEXT  -- See Obstacle in src/model/imports.h.
);

CREATE TABLE _item_imports (
  item_id INTEGER PRIMARY KEY,
  set_id INTEGER NOT NULL
);
CREATE INDEX _item_imports_by_set ON _item_imports (set_id);

-- A trigger spells each set out here, so that a merge copies one row and the view needs no JSON functions.
CREATE TABLE _import (
  set_id INTEGER NOT NULL,
  name TEXT NOT NULL,
  is_allowed INTEGER NOT NULL,
  PRIMARY KEY (set_id, name)
) WITHOUT ROWID;

CREATE TRIGGER _import_set_added AFTER INSERT ON _import_set BEGIN
  INSERT INTO _import SELECT new.id, key, value FROM json_each(new.names);
END;

CREATE TRIGGER _item_deleted_imports AFTER DELETE ON _item BEGIN
  DELETE FROM _item_imports WHERE item_id = old.id;
END;

CREATE TRIGGER _import_set_unused AFTER DELETE ON _item_imports
WHEN NOT EXISTS (SELECT 1 FROM _item_imports WHERE set_id = old.set_id) BEGIN
  DELETE FROM _import_set WHERE id = old.set_id;
  DELETE FROM _import WHERE set_id = old.set_id;
END;
