ALTER TABLE _checkpoint ADD COLUMN not_good_because TEXT;  -- NULL for a good checkpoint.
ALTER TABLE _run ADD COLUMN last_good_id INTEGER;
