DROP VIEW IF EXISTS aliases;
CREATE VIEW aliases AS
-- One row per symlink to a checkpoint.
SELECT
  k.path AS alias,  -- The symlink's path.
  c.id AS checkpoint_id,  -- The checkpoint's id.
  c.path AS checkpoint,  -- The checkpoint's path or URL.
  r.path AS run,  -- The run's path or URL.
  c.step  -- The checkpoint's step.
FROM _link AS k
JOIN _checkpoint AS c ON c.path = k.target
JOIN _run AS r ON r.id = c.run_id;

DROP VIEW IF EXISTS symlinks;
CREATE VIEW symlinks AS
-- One row per symlink to a directory. A directory's symlinks to files get one row for each directory that they point into.
SELECT
  path AS symlink,  -- The symlink's path.
  target  -- Where it leads, with all symlinks resolved.
FROM _link;

DROP VIEW IF EXISTS folders;
CREATE VIEW folders AS
-- One row per directory that has files outside any checkpoint. They add up to `roots.other_bytes`. A row of `trash` counts as one.
SELECT
  f.path AS folder,  -- Its path or URL.
  t.path AS root,  -- The root that it is in.
  f.owner,  -- The directory's owner. NULL in a bucket.
  f.file_count,  -- The number of such files directly in it.
  f.file_bytes,  -- Their length.
  f.disk_bytes  -- The blocks allocated to them.
FROM _folder AS f
JOIN _root AS t ON t.id = f.root_id
WHERE f.file_count > 0;

DROP VIEW IF EXISTS trash;
CREATE VIEW trash AS
-- One row per checkpoint that `ckptdb-prune` has moved to a trash, whole or only its optimizer state, as of the last scan.
SELECT
  f.path AS location,  -- Where it lies now.
  holder || substr(rest, instr(rest, '/')) AS checkpoint,  -- The checkpoint's path before.
  t.path AS root,  -- The root that it is in.
  f.owner,  -- The owner of its directory or file.
  CAST(strftime('%s', substr(rest, 1, 13) || ':' || substr(rest, 14, 2) || ':' || substr(rest, 16, 2)) AS INTEGER) AS trashed_at,  -- When it was moved.
  f.file_bytes  -- The length of its files.
FROM (SELECT *, substr(path, 1, instr(path, '/.ckptdb-trash/') - 1) AS holder, substr(path, instr(path, '/.ckptdb-trash/') + 15) AS rest
      FROM _folder WHERE instr(path, '/.ckptdb-trash/')) AS f
JOIN _root AS t ON t.id = f.root_id;
