ALTER TABLE _run ADD COLUMN experiment TEXT;
CREATE INDEX _run_by_experiment ON _run (experiment);

-- What a scan read of one experiment: either its configs or its logs. Its problems have minus its id as their run_id.
CREATE TABLE _reading (
  id INTEGER PRIMARY KEY,
  experiment TEXT NOT NULL,
  subject TEXT NOT NULL,  -- `configs` or `logs`.
  fingerprint INTEGER,    -- Of the files' listings. NULL: read them again.
  -- `_point` has what was logged at each of these steps, and at every step from `exact_from` on.
  sampled_steps TEXT NOT NULL DEFAULT '',
  exact_from INTEGER NOT NULL DEFAULT 0,
  UNIQUE (experiment, subject)
);

CREATE TABLE _config_file (
  reading_id INTEGER NOT NULL,
  name TEXT NOT NULL,  -- Its path from the experiment.
  json_id INTEGER NOT NULL,
  PRIMARY KEY (reading_id, name)
) WITHOUT ROWID;

CREATE TABLE _log (
  reading_id INTEGER NOT NULL,
  log INTEGER NOT NULL,
  name TEXT NOT NULL,  -- Its path from the experiment.
  PRIMARY KEY (reading_id, log)
) WITHOUT ROWID;

CREATE TABLE _curve (
  reading_id INTEGER NOT NULL,
  name TEXT NOT NULL,
  curve INTEGER NOT NULL,
  point_count INTEGER NOT NULL,
  last_step INTEGER NOT NULL,
  last_value REAL,
  min_value REAL,
  min_step INTEGER,
  max_value REAL,
  max_step INTEGER,
  non_finite_step INTEGER,
  diverged_step INTEGER,
  PRIMARY KEY (reading_id, name)
) WITHOUT ROWID;

CREATE TABLE _point (
  reading_id INTEGER NOT NULL,
  curve INTEGER NOT NULL,
  step INTEGER NOT NULL,
  value NOT NULL,  -- A number, or `nan`, `inf` or `-inf`.
  log INTEGER NOT NULL,
  is_shown INTEGER NOT NULL,  -- 0 if it is kept only for a checkpoint's metrics.
  PRIMARY KEY (reading_id, curve, step)
) WITHOUT ROWID;

-- The rest is worked out from other tables when an update publishes: see schema/refresh_experiments.sql.

ALTER TABLE _metric ADD COLUMN log INTEGER;  -- NULL for the checkpoint's own metric.

CREATE TABLE _experiment (
  id INTEGER PRIMARY KEY,
  path TEXT NOT NULL UNIQUE,
  root_id INTEGER,
  owner TEXT,
  checkpoint_count INTEGER,
  file_bytes INTEGER,
  last_saved_at INTEGER,
  latest_id INTEGER
);

CREATE TABLE _config (  -- The experiment's config files, and the documents of its runs and latest checkpoint that are configs.
  experiment_id INTEGER NOT NULL,
  document TEXT NOT NULL,
  json_id INTEGER NOT NULL,
  PRIMARY KEY (experiment_id, document)
) WITHOUT ROWID;
CREATE INDEX _config_by_json ON _config (json_id);

CREATE TABLE _setting (
  json_id INTEGER NOT NULL,
  name TEXT NOT NULL,
  value,
  PRIMARY KEY (json_id, name)
) WITHOUT ROWID;

CREATE TRIGGER _reading_deleted AFTER DELETE ON _reading BEGIN
  DELETE FROM _config_file WHERE reading_id = old.id;
  DELETE FROM _log WHERE reading_id = old.id;
  DELETE FROM _curve WHERE reading_id = old.id;
  DELETE FROM _point WHERE reading_id = old.id;
  DELETE FROM _problem WHERE checkpoint_id IS NULL AND run_id = -old.id;
  UPDATE _run SET is_stale = 1 WHERE experiment = old.experiment;
END;

CREATE TRIGGER _config_deleted AFTER DELETE ON _config
WHEN NOT EXISTS (SELECT 1 FROM _config WHERE json_id = old.json_id) BEGIN
  DELETE FROM _setting WHERE json_id = old.json_id;
END;

CREATE TRIGGER _json_deleted AFTER DELETE ON _json BEGIN
  DELETE FROM _config WHERE json_id = old.id;
END;
