-- The private tables. Query the views instead: these may change in any release.
-- A released migration is never edited. To change anything, add the next number.

CREATE TABLE _meta (  -- Shown in the `meta` view.
  name TEXT PRIMARY KEY,
  value
) WITHOUT ROWID;

CREATE TABLE _state (  -- The updater's own notes.
  name TEXT PRIMARY KEY,
  value
) WITHOUT ROWID;

CREATE TABLE _root (
  id INTEGER PRIMARY KEY,
  path TEXT NOT NULL UNIQUE,
  options TEXT NOT NULL,  -- One name=value per line.
  scanned_at INTEGER,
  succeeded_at INTEGER,
  checkpoint_count INTEGER NOT NULL DEFAULT 0,
  file_bytes INTEGER DEFAULT 0,
  other_bytes INTEGER DEFAULT 0
);

CREATE TABLE _run (
  id INTEGER PRIMARY KEY,
  path TEXT NOT NULL UNIQUE,
  owner TEXT,
  fingerprint INTEGER,  -- Of its documents. NULL: read them again.
  is_stale INTEGER NOT NULL DEFAULT 1,  -- The columns below, and its labels, are yet to be worked out.
  root_id INTEGER,
  name TEXT,
  checkpoint_count INTEGER NOT NULL DEFAULT 0,
  file_bytes INTEGER DEFAULT 0,
  first_step INTEGER,
  last_saved_at INTEGER,
  latest_id INTEGER
);

CREATE TABLE _checkpoint (
  id INTEGER PRIMARY KEY,
  path TEXT NOT NULL UNIQUE,
  run_id INTEGER NOT NULL,
  root_id INTEGER NOT NULL,
  fingerprint INTEGER,  -- Of its listing. NULL: read it again.
  step INTEGER,
  series TEXT NOT NULL,
  status TEXT NOT NULL,
  is_latest INTEGER NOT NULL DEFAULT 0,
  owner TEXT,
  saved_at INTEGER,
  save_seconds REAL,
  first_seen_at INTEGER NOT NULL,
  file_count INTEGER,
  file_bytes INTEGER,
  disk_bytes INTEGER,
  storage_class TEXT,
  architecture TEXT,
  tensor_count INTEGER,
  param_count INTEGER,
  min_param_count INTEGER,
  logical_bytes INTEGER,
  stored_bytes INTEGER,
  -- Serial numbers of updates. They let a resumed scan count what the interrupted one did.
  added_in INTEGER NOT NULL,
  changed_in INTEGER NOT NULL,
  read_in INTEGER NOT NULL
);
CREATE INDEX _checkpoint_by_run ON _checkpoint (run_id, step);
CREATE INDEX _checkpoint_by_architecture ON _checkpoint (architecture);

CREATE TABLE _item (
  id INTEGER PRIMARY KEY,
  checkpoint_id INTEGER NOT NULL,
  path TEXT NOT NULL,
  name TEXT NOT NULL,
  status TEXT NOT NULL,
  format TEXT,
  tree_id INTEGER,
  tensor_count INTEGER,
  param_count INTEGER,
  min_param_count INTEGER,
  logical_bytes INTEGER,
  stored_bytes INTEGER
);
CREATE INDEX _item_by_checkpoint ON _item (checkpoint_id);
CREATE INDEX _item_by_path ON _item (path);
CREATE INDEX _item_by_tree ON _item (tree_id, checkpoint_id);

-- The steps of a run have the same leaves, so each distinct tree is stored once.
CREATE TABLE _tree (
  id INTEGER PRIMARY KEY,
  identity TEXT NOT NULL UNIQUE,  -- A hash of all its rows.
  structure TEXT
);

-- What a leaf holds, apart from its name. A tree's leaves share a few of these.
CREATE TABLE _form (
  tree_id INTEGER NOT NULL,
  form INTEGER NOT NULL,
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
  PRIMARY KEY (tree_id, form)
) WITHOUT ROWID;

CREATE TABLE _leaf (
  tree_id INTEGER NOT NULL,
  position INTEGER NOT NULL,
  form INTEGER NOT NULL,
  role TEXT NOT NULL,
  name TEXT,
  path TEXT NOT NULL,
  keys TEXT,     -- NULL if they are the parts of `path`.
  slot TEXT,
  layer INTEGER,
  pattern TEXT,  -- NULL if it is `name`.
  PRIMARY KEY (tree_id, position)
) WITHOUT ROWID;

-- Compressed sizes differ from step to step, and a row for each would be most of the file. So a row here holds those of
-- 64 leaves, in decimal, each padded with spaces to one width. An unknown size is a dash.
CREATE TABLE _stored (
  id INTEGER PRIMARY KEY,  -- (item id << 20) + (position >> 6)
  width INTEGER NOT NULL,
  sizes BLOB NOT NULL
);

CREATE TABLE _role_size (
  checkpoint_id INTEGER NOT NULL,
  item_id INTEGER NOT NULL,
  role TEXT NOT NULL,
  tensor_count INTEGER NOT NULL,
  elements INTEGER,
  logical_bytes INTEGER,
  stored_bytes INTEGER,
  PRIMARY KEY (checkpoint_id, item_id, role)
) WITHOUT ROWID;
CREATE INDEX _role_size_by_item ON _role_size (item_id);

CREATE TABLE _metric (
  checkpoint_id INTEGER NOT NULL,
  name TEXT NOT NULL,
  value REAL,
  non_finite TEXT,
  PRIMARY KEY (checkpoint_id, name)
) WITHOUT ROWID;

CREATE TABLE _json (  -- Each distinct document once.
  id INTEGER PRIMARY KEY,
  identity TEXT NOT NULL UNIQUE,
  json TEXT NOT NULL
);

CREATE TABLE _document (
  run_id INTEGER NOT NULL,
  checkpoint_id INTEGER NOT NULL,  -- 0 for the run's own.
  name TEXT NOT NULL,
  json_id INTEGER NOT NULL,
  PRIMARY KEY (run_id, checkpoint_id, name)
) WITHOUT ROWID;

CREATE TABLE _label (
  run_id INTEGER NOT NULL,
  name TEXT NOT NULL,
  value TEXT NOT NULL,
  PRIMARY KEY (run_id, name)
) WITHOUT ROWID;

CREATE TABLE _folder (  -- A directory outside checkpoints that holds files or symlinks, or any mount point.
  id INTEGER PRIMARY KEY,
  path TEXT NOT NULL UNIQUE,
  root_id INTEGER NOT NULL,
  fingerprint INTEGER,
  owner TEXT,
  file_count INTEGER NOT NULL,
  file_bytes INTEGER NOT NULL,
  disk_bytes INTEGER NOT NULL,
  is_mount_point INTEGER NOT NULL
);

CREATE TABLE _link (
  holder INTEGER NOT NULL,  -- The id of the checkpoint that it is in, or minus that of the folder.
  path TEXT NOT NULL,
  target TEXT NOT NULL,
  PRIMARY KEY (holder, path)
) WITHOUT ROWID;
CREATE INDEX _link_by_target ON _link (target);

CREATE TABLE _verdict (  -- Whether a file that had to be opened to tell is an item.
  id INTEGER PRIMARY KEY,
  path TEXT NOT NULL UNIQUE,
  fingerprint INTEGER,
  is_item INTEGER NOT NULL
);

CREATE TABLE _problem (  -- With neither a checkpoint nor a run, it is about the crawl itself.
  checkpoint_id INTEGER,
  run_id INTEGER,
  location TEXT NOT NULL,
  severity TEXT NOT NULL,
  code TEXT NOT NULL,
  message TEXT NOT NULL
);
CREATE INDEX _problem_by_owner ON _problem (checkpoint_id, run_id);

CREATE TABLE _scan (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  root TEXT NOT NULL,
  scope TEXT NOT NULL,
  started_at INTEGER NOT NULL,
  started_ns INTEGER NOT NULL,
  seconds REAL NOT NULL,
  status TEXT NOT NULL,
  added INTEGER,
  changed INTEGER,
  unchanged INTEGER,
  removed INTEGER,
  checkpoint_count INTEGER,
  file_bytes INTEGER
);

CREATE TABLE _run_history (
  run TEXT NOT NULL,
  scan_id INTEGER NOT NULL,
  checkpoint_count INTEGER NOT NULL,
  file_bytes INTEGER,
  PRIMARY KEY (run, scan_id)
) WITHOUT ROWID;

CREATE TABLE _removed (
  path TEXT NOT NULL,
  run TEXT NOT NULL,
  step INTEGER,
  file_bytes INTEGER,
  first_seen_at INTEGER NOT NULL,
  removed_at INTEGER NOT NULL,
  reason TEXT NOT NULL
);

-- These three are empty unless the file is a shard. They describe its last scan: see src/db/shard_record.h.
CREATE TABLE _shard (
  number INTEGER NOT NULL,
  count INTEGER NOT NULL,
  depth INTEGER NOT NULL,
  batch TEXT NOT NULL,
  release TEXT NOT NULL,
  started_ns INTEGER NOT NULL,
  seconds REAL NOT NULL,
  is_full INTEGER NOT NULL,
  allow_empty INTEGER NOT NULL,
  given_options TEXT NOT NULL
);

CREATE TABLE _shard_root (
  id INTEGER PRIMARY KEY,
  path TEXT NOT NULL,
  options TEXT NOT NULL,
  met_storage_fault INTEGER NOT NULL
);

CREATE TABLE _shard_note (
  root_id INTEGER NOT NULL,
  kind INTEGER NOT NULL,
  path TEXT NOT NULL,
  cause INTEGER NOT NULL,
  message TEXT NOT NULL
);

CREATE TRIGGER _item_deleted AFTER DELETE ON _item BEGIN
  DELETE FROM _stored WHERE id >= old.id << 20 AND id < (old.id + 1) << 20;
  DELETE FROM _role_size WHERE checkpoint_id = old.checkpoint_id AND item_id = old.id;
END;

CREATE TRIGGER _checkpoint_deleted AFTER DELETE ON _checkpoint BEGIN
  DELETE FROM _item WHERE checkpoint_id = old.id;
  DELETE FROM _metric WHERE checkpoint_id = old.id;
  DELETE FROM _document WHERE run_id = old.run_id AND checkpoint_id = old.id;
  DELETE FROM _problem WHERE checkpoint_id = old.id;
  DELETE FROM _link WHERE holder = old.id;
  UPDATE _run SET is_stale = 1 WHERE id = old.run_id;
END;

CREATE TRIGGER _run_deleted AFTER DELETE ON _run BEGIN
  DELETE FROM _label WHERE run_id = old.id;
  DELETE FROM _document WHERE run_id = old.id;
  DELETE FROM _problem WHERE checkpoint_id IS NULL AND run_id = old.id;
END;

CREATE TRIGGER _folder_deleted AFTER DELETE ON _folder BEGIN
  DELETE FROM _link WHERE holder = -old.id;
END;

CREATE TRIGGER _tree_deleted AFTER DELETE ON _tree BEGIN
  DELETE FROM _leaf WHERE tree_id = old.id;
  DELETE FROM _form WHERE tree_id = old.id;
END;
