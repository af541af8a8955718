ALTER TABLE _checkpoint ADD COLUMN not_good_because TEXT;  -- NULL for a good checkpoint.
ALTER TABLE _run ADD COLUMN last_good_id INTEGER;
ALTER TABLE _run ADD COLUMN is_judged INTEGER NOT NULL DEFAULT 0;  -- Its findings and the two above are up to date.

-- These rows are worked out from the other tables when an update publishes, so a merge does not copy them.
CREATE TABLE _finding (
  run_id INTEGER,  -- NULL for a finding about the crawl, or about something that was deleted.
  experiment TEXT,  -- Only for a finding about a config or a log.
  checkpoint_id INTEGER,
  last_good_id INTEGER,
  severity TEXT NOT NULL,
  code TEXT NOT NULL,
  location TEXT NOT NULL,
  subject TEXT NOT NULL,  -- With the code and the location, this tells a known fault from a new one.
  message TEXT NOT NULL,
  first_seen_at INTEGER NOT NULL,
  expires_at INTEGER,  -- Only for a deletion.
  is_current INTEGER NOT NULL DEFAULT 1  -- 0 while its checkpoint cannot be read. The row then only keeps the time.
);
CREATE INDEX _finding_by_run ON _finding (run_id);

CREATE TRIGGER _run_deleted_findings AFTER DELETE ON _run BEGIN
  DELETE FROM _finding WHERE run_id = old.id;
END;

CREATE INDEX _problem_by_location ON _problem (location);

-- Bytes that an earlier scan could not see are no growth. A run's are counted until they go into its history.
ALTER TABLE _run ADD COLUMN newly_read_bytes INTEGER NOT NULL DEFAULT 0;
ALTER TABLE _run_history ADD COLUMN newly_read_bytes INTEGER NOT NULL DEFAULT 0;
ALTER TABLE _scan ADD COLUMN newly_read_bytes INTEGER NOT NULL DEFAULT 0;
ALTER TABLE _scan ADD COLUMN is_lower_bound INTEGER NOT NULL DEFAULT 0;
UPDATE _scan SET is_lower_bound = 1 WHERE status != 'ok';

CREATE TRIGGER _checkpoint_became_readable AFTER UPDATE OF file_bytes ON _checkpoint
WHEN old.status = 'unreadable' AND old.fingerprint IS NULL AND new.file_bytes > old.file_bytes BEGIN
  UPDATE _run SET newly_read_bytes = newly_read_bytes + (new.file_bytes - old.file_bytes) WHERE id = new.run_id;
END;

CREATE INDEX _scan_by_root ON _scan (root);

-- One row, on a page of its own, which the checksum leaves out: see src/db/integrity.h.
CREATE TABLE _checksum (
  edition TEXT,  -- The header fields that change whenever SQLite writes to the file.
  digest TEXT
);
INSERT INTO _checksum VALUES (NULL, NULL);
