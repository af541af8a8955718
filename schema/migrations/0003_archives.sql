ALTER TABLE _checkpoint ADD COLUMN archive TEXT;  -- The outermost tar or zip that it lies in.

-- An archive's row has the bytes that belong to no member. Its fingerprint covers all the rows under it.
ALTER TABLE _folder ADD COLUMN is_archive INTEGER NOT NULL DEFAULT 0;

-- A folder's problems have the `run_id` -(1 << 40) - id, which is beyond those of readings.
CREATE TRIGGER _folder_deleted_problems AFTER DELETE ON _folder WHEN old.is_archive BEGIN
  DELETE FROM _problem WHERE checkpoint_id IS NULL AND run_id = -(1 << 40) - old.id;
END;
