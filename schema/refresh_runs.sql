-- Recomputes the totals of the stale runs in the root ?1, and then the totals of the root.
-- ?2 is that root's parent, which is a run if the root is a checkpoint. ?3 is the scan to record changes under.
-- checked_sum() is defined in src/db/connection/sqlite.cc.

CREATE TEMP TABLE IF NOT EXISTS stale (id INTEGER, path TEXT, checkpoint_count INTEGER, file_bytes INTEGER);
DELETE FROM stale;
INSERT INTO stale
SELECT id, path, checkpoint_count, file_bytes FROM _run
WHERE is_stale AND (path IN (?1, ?2) OR (path >= rtrim(?1, '/') || '/' AND path < rtrim(?1, '/') || '0'));

INSERT OR IGNORE INTO _stale_place
SELECT path FROM stale UNION ALL SELECT experiment FROM stale CROSS JOIN _run USING (id) WHERE experiment NOT NULL;

UPDATE _run SET
  (checkpoint_count, file_bytes, first_step, last_saved_at) = (
    SELECT count(*), checked_sum(file_bytes), min(step), max(saved_at)
    FROM _checkpoint WHERE run_id = _run.id),
  root_id = (SELECT root_id FROM _checkpoint WHERE run_id = _run.id ORDER BY step, path LIMIT 1)
WHERE id IN (SELECT id FROM stale);

INSERT OR REPLACE INTO _run_history (run, scan_id, checkpoint_count, file_bytes, newly_read_bytes)
SELECT r.path, ?3, r.checkpoint_count, r.file_bytes, r.newly_read_bytes FROM stale JOIN _run AS r USING (id)
WHERE ?3 IS NOT NULL AND (r.checkpoint_count, r.file_bytes) IS NOT (stale.checkpoint_count, stale.file_bytes);

UPDATE _scan SET newly_read_bytes = (SELECT coalesce(checked_sum(newly_read_bytes), 0) FROM stale JOIN _run USING (id))
WHERE id = ?3;
UPDATE _run SET newly_read_bytes = 0 WHERE newly_read_bytes != 0 AND id IN (SELECT id FROM stale);

DELETE FROM _run WHERE checkpoint_count = 0 AND id IN (SELECT id FROM stale);

UPDATE _root SET
  (checkpoint_count, file_bytes) = (
    SELECT checked_sum(checkpoint_count), checked_sum(file_bytes) FROM (
      SELECT checkpoint_count, file_bytes FROM _run
      WHERE path = ?1 OR (path >= rtrim(?1, '/') || '/' AND path < rtrim(?1, '/') || '0')
      UNION ALL SELECT 1, file_bytes FROM _checkpoint WHERE path = ?1))
-- A root that is a checkpoint shares its run, which another root may have refreshed just now.
WHERE path = ?1 AND (EXISTS (SELECT 1 FROM stale) OR EXISTS (SELECT 1 FROM _checkpoint WHERE path = ?1));

UPDATE _root SET
  other_bytes = (
    SELECT checked_sum(file_bytes)
    FROM _folder WHERE path = ?1 OR (path >= rtrim(?1, '/') || '/' AND path < rtrim(?1, '/') || '0'))
WHERE path = ?1;
