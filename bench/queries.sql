-- The common questions, written plainly. bench/growth times them, and tests/scripts/query_plans_test.py guards their
-- plans.

-- One checkpoint's tensors
SELECT * FROM tensors WHERE checkpoint = :checkpoint;

-- Biggest runs
SELECT run, file_bytes FROM runs ORDER BY file_bytes DESC LIMIT 20;

-- Latest per run
SELECT run, checkpoint, step FROM checkpoints WHERE is_latest;

-- Best loss per run
SELECT run, step, min(value) FROM metrics WHERE name = 'loss' GROUP BY run;

-- Optimizer share per run
SELECT run, 1.0 * sum(stored_bytes * (role = 'optimizer')) / sum(stored_bytes) FROM role_sizes GROUP BY run;

-- Same architecture
SELECT checkpoint FROM checkpoints
WHERE architecture = (SELECT architecture FROM checkpoints WHERE checkpoint = :checkpoint);

-- Runs with a tensor like `%q_norm%`
SELECT DISTINCT run FROM items JOIN tree_tensors AS t USING (tree_id) WHERE t.name LIKE '%q_norm%';
