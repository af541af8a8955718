"""The common queries do work in step with their answers: none reads every item's leaves, or builds an index to run."""

import json
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

program, fixtures = sys.argv[1:]
RUNS, STEPS, LEAVES = 50, 20, 200
CHECKPOINTS = RUNS * STEPS

# The most instructions of SQLite's virtual machine that each may take. All leaves of all items would take millions.
BUDGETS = {
    "One checkpoint's tensors": 100 * LEAVES,
    "Biggest runs": 40 * RUNS,
    "Latest per run": 10 * CHECKPOINTS,
    "Best loss per run": 50 * CHECKPOINTS,
    "Optimizer share per run": 100 * CHECKPOINTS,
    "Same architecture": 5 * CHECKPOINTS,
    "Runs with a tensor like `%q_norm%`": 100 * CHECKPOINTS,
}


def metadata(model):
    def leaf(*keys):
        return {"key_metadata": [{"key": key} for key in keys], "value_metadata": {"value_type": "scalar"}}

    tops = (["params"], ["opt_state", "mu"])
    leaves = [leaf(*top, f"block_{n}", f"w{model}") for top in tops for n in range(LEAVES // 2)]
    leaves.append(leaf("params", "q_norm" if model == 0 else "norm"))
    return json.dumps({"tree_metadata": dict(enumerate(leaves))})


with tempfile.TemporaryDirectory() as scratch:
    models = [metadata(model) for model in range(5)]
    for number in range(CHECKPOINTS):
        step = Path(scratch, f"root/run{number // STEPS}/{number}")
        (step / "metrics").mkdir(parents=True)
        (step / "_METADATA").write_text(models[number // STEPS % len(models)])
        (step / "metrics/metrics").write_text(json.dumps({"loss": number}))
    subprocess.run([program, "index", f"{scratch}/root", f"{fixtures}/lab", "--db", f"{scratch}/db", "-q"], check=True)

    with closing(sqlite3.connect(f"{scratch}/db")) as db:
        values = {"checkpoint": str(step.resolve())}
        for block in (Path(__file__).parents[2] / "bench/queries.sql").read_text().split("\n\n")[1:]:
            title, sql = block.removeprefix("-- ").split("\n", 1)
            plan = "\n".join(row[3] for row in db.execute("EXPLAIN QUERY PLAN " + sql, values))
            ticks = []
            db.set_progress_handler(lambda ticks=ticks: ticks.append(1), 100)
            assert db.execute(sql, values).fetchall(), title
            assert "AUTOMATIC" not in plan and "MATERIALIZE" not in plan, f"{title}\n{plan}"
            assert 100 * len(ticks) < BUDGETS.pop(title), f"{title}: {100 * len(ticks)} instructions\n{plan}"
assert not BUDGETS
