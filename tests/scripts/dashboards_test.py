"""The files in tools/dashboards match their sources, and Grafana's SQL runs and keeps to its plugin's rules."""

import argparse
import json
import re
import shutil
import sqlite3
import subprocess
import sys
import time
from collections import Counter

import pytest
from harness import TOP, Ckptdb
from loggers import events
from saves import safetensors_save, state, torch_save, weights, write

DASHBOARDS = TOP / "tools/dashboards"
GRAFANA = DASHBOARDS / "grafana"
DASHBOARD = json.loads((GRAFANA / "dashboard.json").read_text())
NOW = int(time.time())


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
    """Gives the rows of each panel, once they are seen to keep to the plugin's rules."""
    variables = {}
    for variable in DASHBOARD["templating"]["list"]:
        values = [value for (value,) in db.execute(variable["query"])]
        variables[variable["name"]] = chosen.get(variable["name"], values if variable.get("multi") else values[:1])
    results = {}
    for panel in DASHBOARD["panels"]:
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
        assert target["queryType"] == "table", "the plugin fails on a time series with no rows"
        if panel["type"] in ("timeseries", "trend"):
            assert [row[0] for row in rows] == sorted(row[0] for row in rows)
        if panel["type"] == "timeseries":
            split_by = [name for step in panel["transformations"] for name in step["options"]["fields"]]
            assert (target["timeColumns"], split_by) == (names[:1], names[1:-1])
        results[panel["title"]] = rows
    return results


def index(ckptdb, root):
    ckptdb.run("index", root, "--label", "{team}/{project}")


def index_odd_root(ckptdb, tiny):
    """The root has no labels, and its name needs quoting."""
    odd = shutil.copytree(tiny, ckptdb.db.with_name("it's"))
    (odd / "metrics.csv").write_text("step,val/loss\n1,0.5\n2,0.25\n")
    (odd / "config.json").write_text('{"lr": 0.1}')
    index(ckptdb, odd)
    ckptdb.run("scrub")
    return str(odd)


@pytest.fixture(scope="module")
def odd(module_ckptdb, tiny):
    return index_odd_root(module_ckptdb, tiny)


@pytest.fixture(scope="module")
def db(module_ckptdb, odd, lab):
    """The odd root was scanned a day ago, and the demo archive today."""
    module_ckptdb.rows("UPDATE _scan SET started_at = started_at - 86400")
    index(module_ckptdb, lab / "vision")
    index(module_ckptdb, lab)  # This root absorbs the last, which must not then count twice.
    with module_ckptdb.connect() as db:
        db.set_authorizer(only_views)
        yield db


@pytest.fixture(scope="module")
def panels(db, odd):
    return run_panels(db, experiment=[odd], curve=["val/loss"])


@pytest.fixture(scope="module")
def busy(program, module_scratch, unpacked):
    """An index with what the demo archive lacks. The root `work` has one of each, and its disk is filling."""
    ckptdb, work = Ckptdb(program, module_scratch / "busy.sqlite"), module_scratch / "work"
    for step in (1, 2):
        torch_save(work / f"base/checkpoint-{step}/model.pt", state(step, global_step=step, epoch=step / 2))
        progress = {"global_step": step, "max_steps": 2, "best_model_checkpoint": "base/checkpoint-1"}
        write(work / f"base/checkpoint-{step}/trainer_state.json", progress)
        safetensors_save(work / f"lora/checkpoint-{step}/adapter_model.safetensors", weights(1))
        write(work / f"lora/checkpoint-{step}/adapter_config.json", {"base_model_name_or_path": "base/checkpoint-1"})
    torch_save(work / "old/model.pt", state(args=argparse.Namespace(lr=0.1)))
    torch_save(work / "base/.ckptdb-trash/2026-04-12T021700Z/checkpoint-0/model.pt", state())
    roots = [work, module_scratch / "work-too"]
    for root in roots:
        events(root / "stray", [(NOW - 60, 1, {"loss": 0.5})], NOW - 90)
    ckptdb.run("index", *roots, unpacked / "imports")
    write(work / "notes.txt", "x" * 1000)
    ckptdb.run("index", work)
    ckptdb.rows("UPDATE _root SET days_until_full = iif(path = ?, 3, 40.5), free_bytes = length(path)", str(work))
    return ckptdb


@pytest.fixture(scope="module")
def work(busy):
    return busy.db.with_name("work")


def panels_of(ckptdb, **chosen):
    with ckptdb.connect() as db:
        db.set_authorizer(only_views)
        return run_panels(db, **{name: [str(value)] for name, value in chosen.items()})


@pytest.fixture(scope="module")
def sizes(db):
    return dict(db.execute("SELECT root, file_bytes FROM roots"))


@pytest.mark.parametrize(
    "maker, made", [("datasette/make-metadata", "metadata.json"), ("grafana/make-dashboard", "dashboard.json")]
)
def test_a_generated_file_is_up_to_date(maker, made):
    file = (DASHBOARDS / maker).with_name(made)
    fresh = subprocess.check_output([sys.executable, DASHBOARDS / maker], text=True)
    assert fresh == file.read_text(), f"run: {DASHBOARDS / maker} > {file}"


def test_each_statement_has_a_panel():
    assert len(DASHBOARD["panels"]) == (GRAFANA / "panels.sql").read_text().count(";\n")


def test_the_dashboard_uses_the_provisioned_data_source():
    source = (GRAFANA / "provisioning/datasources/ckptdb.yml").read_text()
    for user in DASHBOARD["panels"] + DASHBOARD["templating"]["list"]:
        assert all(f"    {key}: {value}\n" in source for key, value in user["datasource"].items())


def test_space_without_a_label_is_shown_as_none(ckptdb, tiny):
    index_odd_root(ckptdb, tiny)
    with ckptdb.connect() as db:
        assert run_panels(db)["Space by $label"] == ckptdb.rows("SELECT '(none)', file_bytes FROM roots")


def test_every_panel_has_rows(panels, busy, work):
    others = panels_of(busy, experiment=work / "lora")
    assert [title for title, rows in panels.items() if not rows and not others[title]] == []


def test_the_disk_that_fills_first_is_shown(busy, unpacked):
    panels = panels_of(busy)
    assert panels["Free space"] == busy.rows("SELECT free_bytes FROM roots ORDER BY 1 LIMIT 1")
    assert panels["Days until full"] == [(3,)]
    assert panels_of(busy, root=unpacked / "imports")["Days until full"] == [(40.5,)]
    roots = busy.rows("SELECT root, trash_bytes, free_bytes, capacity_bytes, days_until_full FROM roots")
    assert {(row[0], *row[3:7]) for row in panels["Roots"]} == set(roots)
    assert Counter(panels["Free space over time"]) == Counter(
        busy.rows("SELECT started_at, root, free_bytes FROM scans")
    )


def test_other_files_grow_from_the_second_scan_on(busy, work):
    assert panels_of(busy)["Growth of other files"] == [
        (busy.value("SELECT max(started_at) FROM scans"), str(work), 1000)
    ]


def test_experiments_are_counted_by_state(busy):
    panels, states = panels_of(busy), dict(busy.rows("SELECT experiment, state FROM experiments"))
    assert {"finished", None} <= set(states.values())
    assert dict(panels["Experiments by state"]) == Counter(name or "unknown" for name in states.values())
    assert {row[0]: row[2] for row in panels["Largest experiments"]} == states


def test_an_experiment_is_made_from_its_base_and_not_from_its_own_best(busy, work):
    (source,) = busy.column("SELECT max(source) FROM pointers WHERE kind = 'base'")
    base = ("base", str(work / "base/checkpoint-1"), "base/checkpoint-1", source)
    assert panels_of(busy, experiment=work / "lora")["Made from"] == [base]
    assert busy.rows("SELECT 1 FROM pointers WHERE kind = 'best' AND experiment = ?", str(work / "base"))
    assert panels_of(busy, experiment=work / "base")["Made from"] == []


@pytest.mark.parametrize(
    "name, reasons", [("high-lr", ["loss has been NaN since 3000."] * 2 + ["", ""]), ("nnx-port", ["damaged", ""])]
)
def test_checkpoints_that_are_not_good_come_first_with_the_reason(db, lab, name, reasons):
    rows = run_panels(db, experiment=[str(lab / "language/tinylm" / name)])["Its checkpoints"]
    assert [row[1] for row in rows[: len(reasons)]] == reasons


def test_an_experiments_checkpoints_have_their_counters(busy, work):
    columns = "checkpoint, '', step, step_unit, global_step, epoch, has_optimizer, file_bytes, saved_at, archive"
    expected = busy.rows(f"SELECT {columns} FROM checkpoints WHERE run = ? ORDER BY step DESC", str(work / "base"))
    assert len(expected) == 2
    assert panels_of(busy, experiment=work / "base")["Its checkpoints"] == expected


def test_the_trash_is_that_of_the_view(busy):
    panels, (row,) = panels_of(busy), busy.rows("SELECT checkpoint, owner, file_bytes, trashed_at FROM trash")
    assert (panels["Trash"], panels["In the trash"]) == ([row], [(row[2],)])


def test_refused_files_have_their_names_and_obstacle(busy):
    expected = {}
    imports = "SELECT m.* FROM imports AS m JOIN items USING (item_id) WHERE format = 'torch' ORDER BY m.name"
    for row in busy.records(imports):
        if row["obstacle"] or not row["is_allowed"]:
            expected.setdefault((row["item"], row["obstacle"]), []).extend([] if row["is_allowed"] else [row["name"]])
    rows = panels_of(busy)["Refused by weights_only"]
    assert {(item, obstacle): (names or "").split() for item, names, obstacle in rows} == expected
    assert {None, "opcode"} <= {obstacle for _, obstacle in expected}


def test_unlinked_logs_are_those_of_the_view(busy):
    unlinked = busy.rows("SELECT log, kind, evidence FROM logs WHERE experiment IS NULL ORDER BY log")
    assert len(unlinked) == 2
    assert panels_of(busy)["Unlinked logs"] == unlinked


def test_a_root_shows_only_its_own_trash_pickles_and_logs(busy, work, unpacked):
    panels = panels_of(busy, root=work)
    assert panels["Refused by weights_only"] == [(str(work / "old/model.pt"), "argparse.Namespace", None)]
    assert [row[0] for row in panels["Unlinked logs"]] == list(map(str, work.glob("stray/*")))
    other = panels_of(busy, root=unpacked / "imports")
    assert (other["Trash"], other["In the trash"], other["Unlinked logs"]) == ([], [(0,)], [])


def test_space_is_that_of_the_roots(db, panels):
    assert panels["Space"] == db.execute("SELECT sum(file_bytes + other_bytes) FROM roots").fetchall()


def test_history_counts_an_absorbed_root_once(panels, sizes, odd):
    assert [panels["Checkpoints over time"][i][1] for i in (0, -1)] == [sizes[odd], sum(sizes.values())]


def test_the_chosen_experiment_shows_its_curve_and_settings(panels):
    assert panels["Curve: $curve"] == [(1, 0.5), (2, 0.25)]
    assert ("lr", "0.1", "config.json") in panels["Settings"]


@pytest.mark.parametrize("title", ["Space by $label", "Space by status"])
def test_the_parts_add_up_to_the_whole(panels, sizes, title):
    assert sum(size for _, size in panels[title]) == sum(sizes.values())


def test_bytes_by_dtype_are_those_of_the_tensors(db, panels):
    by_dtype = db.execute("SELECT dtype, sum(logical_bytes) FROM tensors WHERE dtype NOT NULL GROUP BY 1")
    assert dict(panels["Tensors by dtype"]) == dict(by_dtype)


def test_the_findings_are_those_of_check(module_ckptdb, panels):
    columns = ("severity", "code", "location", "last_good", "message")
    findings = [tuple(finding[name] for name in columns) for finding in module_ckptdb.json("check", codes=(1,))]
    assert Counter(row[:-1] for row in panels["Needs attention"]) == Counter(findings)
    assert panels["Errors"] == [(sum(finding[0] == "error" for finding in findings),)] != [(0,)]


def test_a_time_range_leaves_out_earlier_scans(db, panels):
    assert run_panels(db, start=NOW - 3600)["Checkpoints over time"] == panels["Checkpoints over time"][1:]


def test_choosing_a_root_leaves_out_the_others(db, sizes, odd):
    one_root = run_panels(db, root=[odd])
    assert (one_root["Checkpoints over time"][0][1], one_root["Needs attention"]) == (sizes[odd], [])


def test_datasettes_queries_do_not_name_the_demos_runs(lab):
    queries = json.loads((DASHBOARDS / "datasette/metadata.json").read_text())["databases"]["ckptdb"]["queries"]
    demo_names = [path.name for path in lab.glob("*/*") if path.is_dir()]
    demo_names += [f"{path.name}/" for path in lab.iterdir()]
    for name, query in queries.items():
        assert not any(word in query["sql"] for word in demo_names), name
