-- A hash of the names, sizes and modification times of the item's files. NULL until the item is next read.
ALTER TABLE _item ADD COLUMN stamp INTEGER;

-- The values of one item. A scan deletes and inserts items, so a set is found by its path and linked again afterwards:
-- see src/db/value_totals.h.
CREATE TABLE _value_set (
  id INTEGER PRIMARY KEY,
  path TEXT NOT NULL UNIQUE,
  item_id INTEGER,  -- NULL while it is not linked.
  tree_id INTEGER NOT NULL,  -- The tree that its values' positions refer to.
  stamp INTEGER NOT NULL,  -- Of the files that were read.
  read_ns INTEGER NOT NULL,
  needs_reading INTEGER NOT NULL DEFAULT 0,  -- The tree has changed, and now has tensors that lack values or a sample.
  -- A hash of all its keys and digests, and the version of the reader that gave it. It shows rot in names and shapes.
  digest INTEGER,
  reader TEXT,
  -- Why the last reading shows damage that no tensor's digest does.
  fault_code TEXT,
  fault_location TEXT,
  fault_message TEXT
);

-- Each statistic is a REAL, or, since that is shorter, an INTEGER n that stands for (n >> 6) / 2 ^ (n & 63).
CREATE TABLE _value (
  id INTEGER PRIMARY KEY,  -- (set id << 21) + position
  digest INTEGER NOT NULL,
  is_changed INTEGER NOT NULL,  -- The last reading gave another digest.
  nan_count INTEGER,
  inf_count INTEGER,
  zero_count INTEGER,
  min_value,
  max_value,
  mean,
  rms,
  sample BLOB  -- Some elements of a parameter, as little-endian bfloat16.
);

-- These two are worked out from the tables above.
CREATE TABLE _value_total (  -- Only for a checkpoint all of whose items have a set.
  checkpoint_id INTEGER PRIMARY KEY,
  scrubbed_at INTEGER NOT NULL,
  weights_digest TEXT,
  non_finite_count INTEGER
);

CREATE TABLE _value_fault (  -- Each is an error.
  checkpoint_id INTEGER NOT NULL,
  code TEXT NOT NULL,
  location TEXT NOT NULL,
  message TEXT NOT NULL,
  PRIMARY KEY (checkpoint_id, code, location)
) WITHOUT ROWID;

CREATE TRIGGER _item_unlinked AFTER DELETE ON _item BEGIN
  UPDATE _value_set SET item_id = NULL WHERE path = old.path AND item_id = old.id;
  DELETE FROM _value_total WHERE checkpoint_id = old.checkpoint_id;
  DELETE FROM _value_fault WHERE checkpoint_id = old.checkpoint_id;
END;

CREATE TRIGGER _value_set_deleted AFTER DELETE ON _value_set BEGIN
  DELETE FROM _value WHERE id >= old.id << 21 AND id < (old.id + 1) << 21;
END;
