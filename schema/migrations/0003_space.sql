-- The root's file system, as a scan found it. NULL in a bucket, and for a scan that failed.
ALTER TABLE _scan ADD COLUMN capacity_bytes INTEGER;
ALTER TABLE _scan ADD COLUMN free_bytes INTEGER;
ALTER TABLE _root ADD COLUMN capacity_bytes INTEGER;
ALTER TABLE _root ADD COLUMN free_bytes INTEGER;
ALTER TABLE _root ADD COLUMN days_until_full REAL;

ALTER TABLE _scan ADD COLUMN other_growth_bytes INTEGER;

CREATE INDEX _folder_in_trash ON _folder (path) WHERE instr(path, '/.ckptdb-trash/');
CREATE INDEX _removed_by_pruning ON _removed (path) WHERE reason = 'pruned';
