"""Datasette, started as the manual says, shows the descriptions, facets and recipes, and follows a scan."""

import html
import json
import re
import shlex
from urllib.parse import urlencode

import pytest
from harness import TOP
from loopback import eventually, fetch, free_port, serving

METADATA = json.loads((TOP / "tools/dashboards/datasette/metadata.json").read_text())["databases"]["ckptdb"]
VIEWS = {name: table for name, table in METADATA["tables"].items() if not table.get("hidden")}


@pytest.fixture(scope="module")
def demo(module_demo):
    module_demo.index()
    module_demo.run("scrub", codes=(0, 1, 3))
    return module_demo


@pytest.fixture(scope="module")
def port(demo):
    manual = (TOP / "docs/dashboards.md").read_text().replace("\\\n", "")
    (line,) = re.findall(r"^datasette .*", manual, re.M)
    words = [demo.db if word == "ckptdb.sqlite" else word for word in shlex.split(line)]
    port = free_port()
    with serving([*words, "--host", "127.0.0.1", "--port", str(port)], port, cwd=TOP):
        yield port


def test_every_view_is_described(demo):
    assert set(demo.views()) == set(VIEWS)


@pytest.mark.parametrize("name", VIEWS)
def test_a_view_shows_its_descriptions(port, name):
    page = html.unescape(fetch(port, f"/ckptdb/{name}?_size=1"))
    for words in (VIEWS[name]["description"], *VIEWS[name]["columns"].values()):
        assert words in page


@pytest.mark.parametrize("name", VIEWS)
def test_a_views_facets_count_as_the_sql_does(port, demo, name):
    facets = json.loads(fetch(port, f"/ckptdb/{name}.json?_size=1"))["facet_results"]
    assert set(facets) == set(VIEWS[name].get("facets", []))
    for column, facet in facets.items():
        counts = demo.rows(f"SELECT {column}, count(*) FROM {name} WHERE {column} IS NOT NULL GROUP BY 1")
        assert {row["value"]: row["count"] for row in facet["results"]} == dict(counts), column


@pytest.mark.parametrize("name", [name for name, view in VIEWS.items() if {"sort", "sort_desc"} & set(view)])
def test_a_view_opens_in_its_order(port, demo, name):
    column = VIEWS[name].get("sort") or VIEWS[name]["sort_desc"]
    order = column if "sort" in VIEWS[name] else f"{column} desc"
    page = json.loads(fetch(port, f"/ckptdb/{name}.json?_size=20&_nofacet=1&_shape=objects"))
    assert f"order by {order}" in page["query"]["sql"]
    assert [row[column] for row in page["rows"]] == demo.column(
        f"SELECT {column} FROM {name} ORDER BY {order} LIMIT 20"
    )


def test_every_table_is_hidden(port):
    tables = json.loads(fetch(port, "/ckptdb.json"))["tables"]
    assert tables and [table["name"] for table in tables if not table["hidden"]] == []


@pytest.mark.parametrize("name", METADATA["queries"])
def test_a_recipe_gives_the_rows_of_its_sql(port, demo, name):
    query = METADATA["queries"][name]
    examples = dict(re.findall(r"The field (\w+) takes a \w+ such as (\S+)[.,](?: |$)", query.get("description", "")))
    served = json.loads(fetch(port, f"/ckptdb/{name}.json?{urlencode(examples)}"))["rows"]
    with demo.connect() as db:
        expected = db.execute(query["sql"], examples).fetchall()
    assert expected or not examples
    assert len(served) == len(expected)
    for row, wanted in zip(served, expected, strict=True):
        # Datasette brings its own SQLite, which may round a last digit the other way.
        assert all(a == b or abs(a - b) < 0.11 for a, b in zip(row, wanted, strict=True)), (row, wanted)


def test_a_scan_shows_without_a_restart(port, demo):
    new_rows = "/ckptdb/checkpoints.json?step=20000&_shape=array"
    assert json.loads(fetch(port, new_rows)) == []
    added = str(demo.add_checkpoint(20000))
    demo.index()
    eventually(lambda: [row["checkpoint"] for row in json.loads(fetch(port, new_rows))] == [added], "the new row")
