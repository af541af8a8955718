"""The files in tools/dashboards match their sources, and Grafana's SQL runs and keeps to its plugin's rules."""

import json
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

DASHBOARDS = Path(__file__).resolve().parents[2] / "tools" / "dashboards"
GRAFANA = DASHBOARDS / "grafana"
NOW = int(time.time())

program, fixtures = sys.argv[1:]

for maker, made in [("datasette/make-metadata", "metadata.json"), ("grafana/make-dashboard", "dashboard.json")]:
    file = (DASHBOARDS / maker).with_name(made)
    fresh = subprocess.check_output([sys.executable, DASHBOARDS / maker], text=True)
    assert fresh == file.read_text(), f"run: {DASHBOARDS / maker} > {file}"

dashboard = json.loads((GRAFANA / "dashboard.json").read_text())
assert len(dashboard["panels"]) == (GRAFANA / "panels.sql").read_text().count(";\n")


def filled(sql, variables, start):
    """As Grafana fills them in. Its times are milliseconds."""

    def quoted(match):
        return ",".join("'" + value.replace("'", "''") + "'" for value in variables[match[1]] or [""])

    sql = sql.replace("$__from", str(start * 1000)).replace("$__to", str((NOW + 10**9) * 1000))
    return re.sub(r"\$\{(\w+):sqlstring\}", quoted, sql)


def only_views(action, table, _column, _database, view):
    is_private = action == sqlite3.SQLITE_READ and table.startswith("_") and _column and view is None
    return sqlite3.SQLITE_DENY if is_private or action == sqlite3.SQLITE_ATTACH else sqlite3.SQLITE_OK


def run_panels(db, start=0, **chosen):
    variables = {}
    for variable in dashboard["templating"]["list"]:
        values = [value for (value,) in db.execute(variable["query"])]
        variables[variable["name"]] = chosen.get(variable["name"], values if variable.get("multi") else values[:1])
    results = {}
    for panel in dashboard["panels"]:
        (target,) = panel["targets"]
        sql = target["rawQueryText"]
        assert target["queryText"] == sql and not re.search(r"\$__(from|to)(?! / 1000)", sql)
        cursor = db.execute(filled(sql, variables, start))
        names, rows = [column[0] for column in cursor.description], cursor.fetchall()
        assert set(target["timeColumns"]) <= set(names)
        for i, name in enumerate(names):
            values = [row[i] for row in rows if row[i] is not None]
            assert len(set(map(type, values))) <= 1, f"{panel['title']}: the plugin needs one type in {name}"
            if name in target["timeColumns"]:
                assert all(10**9 < value < 10**10 for value in values), f"{panel['title']}: not Unix seconds"
            elif panel["type"] != "table":
                assert not any(isinstance(value, int) for value in values), f"{panel['title']}: cast {name} to REAL"
        if panel["type"] == "timeseries":
            times = [row[0] for row in rows]
            assert (target["queryType"], target["timeColumns"], times) == ("time series", names[:1], sorted(times))
        results[panel["title"]] = rows
    return results


def index(db, *roots):
    subprocess.run([program, "index", *roots, "--label", "{team}/{project}", "--db", db, "--quiet"], check=True)


source = (GRAFANA / "provisioning/datasources/ckptdb.yml").read_text()
for user in dashboard["panels"] + dashboard["templating"]["list"]:
    assert all(f"    {key}: {value}\n" in source for key, value in user["datasource"].items())

with tempfile.TemporaryDirectory() as scratch:
    file, lab, odd = f"{scratch}/db", str(Path(fixtures, "lab").resolve()), str(Path(scratch, "it's").resolve())
    shutil.copytree(f"{fixtures}/cases/tiny", odd)
    index(file, odd)
    with closing(sqlite3.connect(file)) as db:
        assert run_panels(db)["Space by $label"] == db.execute("SELECT '(none)', file_bytes FROM roots").fetchall()
        db.execute("UPDATE _scan SET started_at = started_at - 86400")
        db.commit()
    index(file, f"{lab}/vision")
    index(file, lab)  # Absorbs the last, which must not then count twice.

    with closing(sqlite3.connect(file)) as db:
        db.set_authorizer(only_views)
        sizes = dict(db.execute("SELECT root, file_bytes FROM roots"))
        panels = run_panels(db)
        assert all(panels.values()), [title for title, rows in panels.items() if not rows]
        assert panels["Space"] == [(sum(sizes.values()),)] and panels["Broken"] == [(1,)]
        assert [panels["Space over time"][i][1] for i in (0, -1)] == [sizes[odd], sum(sizes.values())]
        for title in ("Space by $label", "Space by status"):
            assert sum(size for _, size in panels[title]) == sum(sizes.values()), title
        by_dtype = db.execute("SELECT dtype, sum(logical_bytes) FROM tensors WHERE dtype NOT NULL GROUP BY 1")
        assert dict(panels["Tensors by dtype"]) == dict(by_dtype)
        assert len(panels["Problems"]) == db.execute("SELECT count(*) FROM problems").fetchone()[0]

        recent = run_panels(db, start=NOW - 3600)["Space over time"]
        assert recent == panels["Space over time"][1:]
        one_root = run_panels(db, root=[odd])
        assert (one_root["Space"], one_root["Problems"]) == ([(sizes[odd],)], [])
