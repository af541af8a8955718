-- Logs are now stored where they lie, and linked to experiments when an update publishes.
-- src/db/experiments/upgrade.cc turns these three copies into rows of the new `_log`, and drops them.
CREATE TEMP TABLE old_log AS SELECT * FROM _log;
CREATE TEMP TABLE old_curve AS SELECT * FROM _curve;
CREATE TEMP TABLE old_point AS SELECT * FROM _point;

-- Renaming a column fails if a user has a broken view, so this table is copied out and back.
CREATE TEMP TABLE old_reading AS SELECT * FROM _reading;
DROP TABLE _reading;
DROP TABLE _log;
DROP TABLE _curve;
DROP TABLE _point;

-- What a scan read of one folder: either its configs or its logs. Its problems have minus its id as their run_id.
CREATE TABLE _reading (
  id INTEGER PRIMARY KEY,
  path TEXT NOT NULL,
  subject TEXT NOT NULL,  -- `configs` or `logs`.
  fingerprint INTEGER,  -- Of the files' listings. NULL: they could not be read.
  -- Thinning kept what was logged at each of these steps, and at every step from `exact_from` on. NULL: nothing is thinned.
  sampled_steps TEXT NOT NULL DEFAULT '',
  exact_from INTEGER,
  modified_ms INTEGER NOT NULL DEFAULT 0,
  clues TEXT NOT NULL DEFAULT '',  -- See Log in src/model/experiment.h.
  UNIQUE (path, subject)
);

-- No listing has this fingerprint, so the next scan reads the files again.
INSERT INTO _reading (id, path, subject, fingerprint) SELECT id, experiment, subject, fingerprint * 0 FROM old_reading;
DROP TABLE temp.old_reading;

-- See Log and LogHead in src/model/experiment.h. A tracker's settings are the `_config_file` of the same name.
CREATE TABLE _log (
  reading_id INTEGER NOT NULL,
  log INTEGER NOT NULL,
  name TEXT NOT NULL,
  kind INTEGER NOT NULL,
  started_ms INTEGER NOT NULL,
  ended_ms INTEGER NOT NULL,
  not_before_ms INTEGER NOT NULL,
  modified_ms INTEGER NOT NULL,
  purged_from INTEGER,
  tracker_id TEXT NOT NULL,
  ending INTEGER NOT NULL,
  clues TEXT NOT NULL,
  curves BLOB NOT NULL,
  bookmark BLOB,
  UNIQUE (reading_id, log)
);
CREATE INDEX _log_with_bookmark ON _log (reading_id) WHERE bookmark NOT NULL;

-- The rest is worked out when an update publishes, so a merge does not copy it.

CREATE TABLE _stale_place (  -- A run, a folder or an experiment that has changed in this update.
  path TEXT PRIMARY KEY
) WITHOUT ROWID;

CREATE TABLE _log_link (  -- See Claim in src/model/experiments/linking.h.
  id INTEGER PRIMARY KEY,  -- `_metric.log` refers to it.
  reading_id INTEGER NOT NULL,
  log INTEGER NOT NULL,  -- -1 for a folder that has configs and no log.
  path TEXT NOT NULL,
  kind INTEGER,
  candidates INTEGER NOT NULL,  -- A hash of the experiments that were weighed.
  claimed TEXT,
  weight INTEGER NOT NULL,
  why TEXT NOT NULL,
  objection TEXT NOT NULL,
  experiment TEXT,  -- The claimed experiment, unless the saves or another log speak against it.
  evidence TEXT NOT NULL,
  UNIQUE (reading_id, log)
);
CREATE INDEX _log_link_by_claim ON _log_link (claimed);

CREATE TABLE _curve (
  experiment_id INTEGER NOT NULL,
  name TEXT NOT NULL,
  curve INTEGER NOT NULL,
  point_count INTEGER,
  last_step INTEGER NOT NULL,
  last_value REAL,
  min_value REAL,
  min_step INTEGER,
  max_value REAL,
  max_step INTEGER,
  non_finite_step INTEGER,
  diverged_step INTEGER,
  written_at INTEGER,  -- When the log with its last point was last written.
  PRIMARY KEY (experiment_id, name)
) WITHOUT ROWID;

CREATE TABLE _point (
  experiment_id INTEGER NOT NULL,
  curve INTEGER NOT NULL,
  step INTEGER NOT NULL,
  value NOT NULL,  -- A number, or `nan`, `inf` or `-inf`.
  PRIMARY KEY (experiment_id, curve, step)
) WITHOUT ROWID;

-- A final model that holds its job's steps or logs is its own experiment, whatever its run's is.
ALTER TABLE _checkpoint ADD COLUMN experiment TEXT;
CREATE INDEX _checkpoint_by_experiment ON _checkpoint (experiment);

ALTER TABLE _experiment ADD COLUMN first_saved_at INTEGER;
ALTER TABLE _experiment ADD COLUMN has_unread_logs INTEGER NOT NULL DEFAULT 0;
-- See Progress in src/model/experiments/state.h.
ALTER TABLE _experiment ADD COLUMN active_until INTEGER;  -- NULL once a scan has started after it.
ALTER TABLE _experiment ADD COLUMN outcome TEXT;

CREATE TRIGGER _reading_deleted AFTER DELETE ON _reading BEGIN
  DELETE FROM _config_file WHERE reading_id = old.id;
  DELETE FROM _log WHERE reading_id = old.id;
  DELETE FROM _log_link WHERE reading_id = old.id;
  DELETE FROM _mention WHERE owner = 2 AND holder = old.id;
  DELETE FROM _problem WHERE checkpoint_id IS NULL AND run_id = -old.id;
  INSERT INTO _stale_place SELECT old.path WHERE old.path NOT IN _stale_place;
END;

CREATE TRIGGER _log_link_deleted AFTER DELETE ON _log_link WHEN old.claimed NOT NULL BEGIN
  INSERT INTO _stale_place SELECT old.claimed WHERE old.claimed NOT IN _stale_place;
END;

CREATE TRIGGER _experiment_deleted AFTER DELETE ON _experiment BEGIN
  DELETE FROM _config WHERE experiment_id = old.id;
  DELETE FROM _curve WHERE experiment_id = old.id;
  DELETE FROM _point WHERE experiment_id = old.id;
END;
