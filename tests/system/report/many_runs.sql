-- Adds the report's worst case to an index of one root: 20,000 runs of one checkpoint, each with a tree of its own,
-- and with names that do not compress.
CREATE TEMP TABLE n AS
WITH RECURSIVE counter (id) AS (SELECT 1001 UNION ALL SELECT id + 1 FROM counter WHERE id < 21000)
SELECT id, printf('team%d/project%d/%s', id % 7, id % 90, lower(hex(randomblob(8)))) AS name,
       id * 100000 + abs(random() % 100000) AS bytes, 1790000000 + abs(random() % 8000000) AS saved_at
FROM counter;

INSERT INTO _run (id, path, root_id, name, is_stale, checkpoint_count, file_bytes, last_saved_at, latest_id, last_good_id)
SELECT n.id, r.path || '/' || name, r.id, name, 0, 1, bytes, saved_at, n.id, n.id FROM n, _root AS r;
UPDATE _run SET experiment = path WHERE id IN (SELECT id FROM n);
INSERT INTO _experiment (id, path, root_id, checkpoint_count, file_bytes, last_saved_at, latest_id)
SELECT id, path, root_id, 1, file_bytes, last_saved_at, id FROM _run WHERE id IN (SELECT id FROM n);
INSERT INTO _label SELECT id, 'team', 'team' || (id % 7) FROM n UNION ALL SELECT id, 'project', 'project' || (id % 90) FROM n;
INSERT INTO _checkpoint (id, path, run_id, experiment, root_id, step, series, status, is_latest, saved_at, first_seen_at,
                         file_count, file_bytes, tensor_count, param_count, min_param_count, added_in, changed_in, read_in)
SELECT id, path || '/' || id, id, path, root_id, id, '', 'complete', 1, saved_at, saved_at, 20, bytes, 8, bytes / 4, bytes / 4, 1, 1, 1
FROM n JOIN _run USING (id);
INSERT INTO _metric (checkpoint_id, name, value, non_finite) SELECT id, column1, random() / 1e19, NULL FROM n, (VALUES ('loss'), ('accuracy'));

INSERT INTO _tree SELECT id, id, NULL FROM n;
INSERT INTO _item (id, checkpoint_id, path, name, status, format, tree_id, tensor_count)
SELECT id, id, path || '/state', 'state', 'complete', 'ocdbt+zarr2', id, 8 FROM n JOIN _checkpoint USING (id);
INSERT INTO _leaf_type (tree_id, type, role, is_tensor, dtype, shape, elements, min_elements, logical_bytes)
SELECT id, 0, 'param', 1, 'float32', '[' || id || ']', id, id, 4 * id FROM n;
INSERT INTO _tree_leaf (tree_id, position, type, path)
SELECT id, column1, 0, 'params/' || hex(randomblob(12)) FROM n, (VALUES (0), (1), (2), (3), (4), (5), (6), (7));
ANALYZE;
