-- What a checkpoint records of itself. The next scan reads every checkpoint again and fills these in.
ALTER TABLE _checkpoint ADD COLUMN global_step INTEGER;
ALTER TABLE _checkpoint ADD COLUMN epoch NUMERIC;
ALTER TABLE _checkpoint ADD COLUMN updates INTEGER;  -- The optimizer's own count.
ALTER TABLE _checkpoint ADD COLUMN step_unit TEXT;
ALTER TABLE _checkpoint ADD COLUMN epoch_in_name INTEGER;  -- Only where the name has a step too.
ALTER TABLE _checkpoint ADD COLUMN has_optimizer INTEGER;
ALTER TABLE _checkpoint ADD COLUMN is_committed INTEGER NOT NULL DEFAULT 0;
ALTER TABLE _checkpoint ADD COLUMN step_is_doubted INTEGER NOT NULL DEFAULT 1;
ALTER TABLE _checkpoint ADD COLUMN parts TEXT;  -- One a line: see src/checkpoint/owned_files.h.
-- Judging a run sets these two.
ALTER TABLE _checkpoint ADD COLUMN step_is_confirmed INTEGER NOT NULL DEFAULT 0;  -- By its siblings.
ALTER TABLE _checkpoint ADD COLUMN resume_place INTEGER;  -- From 1, among its series' good saves, if those resume out of the order of their steps.
UPDATE _checkpoint SET has_optimizer = 1 WHERE id IN (SELECT checkpoint_id FROM _role_size WHERE role = 'optimizer');

-- A value that may name a checkpoint.
CREATE TABLE _mention (
  owner INTEGER NOT NULL,  -- What `holder` is the id of: 0 for a checkpoint, 1 a run, 2 a reading and 3 a folder.
  holder INTEGER NOT NULL,
  source TEXT NOT NULL,
  name TEXT NOT NULL,
  value TEXT NOT NULL,
  kind INTEGER NOT NULL,  -- See MentionKind in src/model/recorded.h.
  written_at INTEGER,  -- Only for a note or a tracker.
  PRIMARY KEY (owner, holder, source, name)
) WITHOUT ROWID;

-- The mentions that do name a checkpoint. These rows are worked out when an update publishes, so a merge does not copy them.
CREATE TABLE _pointer (
  source TEXT NOT NULL,
  name TEXT NOT NULL,
  value TEXT NOT NULL,
  kind INTEGER NOT NULL,
  experiment TEXT,
  source_id INTEGER,  -- The checkpoint that the source lies in.
  target_id INTEGER,
  last_target TEXT  -- The target's path, which stays once the target is gone.
);
CREATE INDEX _pointer_by_target ON _pointer (target_id);

CREATE TRIGGER _mention_added AFTER INSERT ON _mention BEGIN
  INSERT INTO _state SELECT 'pointers_are_stale', 1 WHERE NOT EXISTS (SELECT 1 FROM _state WHERE name = 'pointers_are_stale');
END;

CREATE TRIGGER _mention_deleted AFTER DELETE ON _mention BEGIN
  INSERT INTO _state SELECT 'pointers_are_stale', 1 WHERE NOT EXISTS (SELECT 1 FROM _state WHERE name = 'pointers_are_stale');
END;

-- A folder's tracker speaks for the run below it.
CREATE TRIGGER _tracker_added AFTER INSERT ON _mention WHEN new.owner = 3 AND new.kind = 4 BEGIN
  UPDATE _run SET is_judged = 0 WHERE experiment = (SELECT path FROM _folder WHERE id = new.holder);
END;

CREATE TRIGGER _tracker_deleted AFTER DELETE ON _mention WHEN old.owner = 3 AND old.kind = 4 BEGIN
  UPDATE _run SET is_judged = 0 WHERE experiment = (SELECT path FROM _folder WHERE id = old.holder);
END;

CREATE TRIGGER _checkpoint_deleted_mentions AFTER DELETE ON _checkpoint BEGIN
  DELETE FROM _mention WHERE owner = 0 AND holder = old.id;
  INSERT INTO _state SELECT 'pointers_are_stale', 1 WHERE NOT EXISTS (SELECT 1 FROM _state WHERE name = 'pointers_are_stale');
END;

CREATE TRIGGER _run_deleted_mentions AFTER DELETE ON _run BEGIN
  DELETE FROM _mention WHERE owner = 1 AND holder = old.id;
END;

CREATE TRIGGER _folder_deleted_mentions BEFORE DELETE ON _folder BEGIN
  DELETE FROM _mention WHERE owner = 3 AND holder = old.id;
END;

-- No listing has this fingerprint, so the next scan looks for mentions in every folder.
UPDATE _folder SET fingerprint = 0;
