-- These tell an item's files wherever they go: see src/checkpoint/stamp.h. They are NULL until the item is next read.
ALTER TABLE _item ADD COLUMN data_stamp INTEGER;
ALTER TABLE _item ADD COLUMN file_id INTEGER;
ALTER TABLE _item ADD COLUMN modified_ns INTEGER;
ALTER TABLE _item ADD COLUMN found_in INTEGER;  -- The update that first found its files. NULL: the checkpoint's read_in.
ALTER TABLE _item ADD COLUMN file_bytes INTEGER;  -- NULL until the next scan.
-- Judging a run needs these totals of each checkpoint's items.
ALTER TABLE _checkpoint ADD COLUMN param_tensors INTEGER;
ALTER TABLE _checkpoint ADD COLUMN optimizer_tensors INTEGER;
ALTER TABLE _checkpoint ADD COLUMN first_item_ns INTEGER;  -- The earliest and the latest `modified_ns`.
ALTER TABLE _checkpoint ADD COLUMN last_item_ns INTEGER;
UPDATE _checkpoint SET fingerprint = NULL,
  param_tensors = (SELECT sum(tensor_count) FROM _role_size WHERE checkpoint_id = _checkpoint.id AND role = 'param'),
  optimizer_tensors = (SELECT sum(tensor_count) FROM _role_size WHERE checkpoint_id = _checkpoint.id AND role = 'optimizer');
DROP INDEX _role_size_by_item;  -- The primary key serves, by way of the item's checkpoint.

-- What is left of a deleted item, so that its values and its age can follow its files: see src/db/values/former_items.h.
CREATE TABLE _former_item (
  id INTEGER PRIMARY KEY,
  path TEXT NOT NULL,
  stamp INTEGER,
  data_stamp INTEGER,
  file_id INTEGER,
  found_in INTEGER,
  set_id INTEGER,  -- NULL if `scrub` never read it.
  first_seen_at INTEGER,
  run TEXT,
  saved_at INTEGER,
  logical_bytes INTEGER,
  lost_at INTEGER  -- NULL during the update that deleted it.
);

-- An unread item may be a copy of the files that a set was read from. Its first reading will tell.
CREATE TABLE _value_guess (
  item_id INTEGER PRIMARY KEY,
  set_id INTEGER NOT NULL,
  is_likely INTEGER NOT NULL  -- The times are exact, and no other set fits as well.
);

-- A path may now have several sets, of which one at most is linked, and a total may lack its time. Renaming a table
-- fails if a user has a broken view, so both tables are copied out and back.
DROP TRIGGER _item_unlinked;
CREATE TEMP TABLE old_sets AS SELECT * FROM _value_set;
CREATE TEMP TABLE old_totals AS SELECT * FROM _value_total;
DROP TABLE _value_set;
DROP TABLE _value_total;

-- The values of one item, or of one former item.
CREATE TABLE _value_set (
  id INTEGER PRIMARY KEY,
  path TEXT NOT NULL,
  item_id INTEGER,  -- NULL while it is not linked.
  tree_id INTEGER NOT NULL,  -- The tree that its values' positions refer to.
  stamp INTEGER NOT NULL,
  read_ns INTEGER NOT NULL,
  needs_reading INTEGER NOT NULL DEFAULT 0,  -- It is in doubt, or its tree has tensors that lack values or a sample.
  -- A hash of all its keys and digests, and the version of the reader that gave it. It shows rot in names and shapes.
  digest INTEGER,
  reader TEXT,
  -- Why the last reading shows damage that no tensor's digest does.
  fault_code TEXT,
  fault_location TEXT,
  fault_message TEXT,
  data_stamp INTEGER,
  rotten_digest INTEGER,  -- Like `digest`, of the last reading if that differed.
  doubt TEXT,  -- Until it is next read: `copied` from other files that looked the same, or `salvaged` from damage.
  findings TEXT,  -- When each of its faults was first seen, as a JSON object by code. NULL if it has none.
  UNIQUE (path, item_id)
);
CREATE INDEX _value_set_with_findings ON _value_set (rotten_digest) WHERE findings IS NOT NULL;

CREATE TABLE _value_total (  -- Only for a checkpoint all of whose items have a set.
  checkpoint_id INTEGER PRIMARY KEY,
  scrubbed_at INTEGER,  -- NULL while a set is in doubt.
  weights_digest TEXT,
  non_finite_count INTEGER
);

INSERT INTO _value_set SELECT *, NULL, NULL, NULL, NULL FROM old_sets;
INSERT INTO _value_total SELECT * FROM old_totals;
INSERT INTO _former_item (path, stamp, set_id) SELECT path, stamp, id FROM old_sets WHERE item_id IS NULL;
DROP TABLE temp.old_sets;
DROP TABLE temp.old_totals;

CREATE TRIGGER _value_set_deleted AFTER DELETE ON _value_set BEGIN
  DELETE FROM _value WHERE id >= old.id << 21 AND id < (old.id + 1) << 21;
END;

-- The items go first, because the next trigger reads their checkpoint's row.
CREATE TRIGGER _checkpoint_deleting BEFORE DELETE ON _checkpoint BEGIN
  DELETE FROM _item WHERE checkpoint_id = old.id;
END;

CREATE TRIGGER _item_unlinked AFTER DELETE ON _item BEGIN
  INSERT INTO _former_item
  SELECT NULL, old.path, coalesce(s.stamp, old.stamp), old.data_stamp, old.file_id, coalesce(old.found_in, c.read_in),
    s.id, c.first_seen_at, (SELECT path FROM _run WHERE id = c.run_id), c.saved_at, old.logical_bytes, NULL
  FROM (SELECT 1)
  LEFT JOIN _checkpoint AS c ON c.id = old.checkpoint_id
  LEFT JOIN _value_set AS s ON s.path = old.path AND s.item_id = old.id
  WHERE s.id IS NOT NULL OR (old.stamp IS NOT NULL AND old.status != 'incomplete');
  UPDATE _value_set SET item_id = NULL WHERE path = old.path AND item_id = old.id;
  DELETE FROM _value_guess WHERE item_id = old.id;
  DELETE FROM _value_total WHERE checkpoint_id = old.checkpoint_id;
  DELETE FROM _value_fault WHERE checkpoint_id = old.checkpoint_id;
END;

-- A checksum of each of our tables, which still applies after users have written to theirs: see src/db/update/integrity.h.
CREATE TABLE _table_checksum (
  name TEXT PRIMARY KEY,
  digest INTEGER NOT NULL
) WITHOUT ROWID;
