#!/usr/bin/env python3
"""Datasette, started as the manual says, shows the descriptions, facets and recipes, and follows a scan."""

import html
import json
import re
import shlex
import sqlite3
import sys
import tempfile
from contextlib import closing
from urllib.parse import urlencode

from demo_index import TOP, Demo
from loopback import eventually, fetch, free_port, serving

METADATA = json.loads((TOP / "tools/dashboards/datasette/metadata.json").read_text())["databases"]["ckptdb"]


def documented_command(demo, port):
    manual = (TOP / "docs/dashboards.md").read_text().replace("\\\n", "")
    (line,) = re.findall(r"^datasette .*", manual, re.M)
    words = [demo.db if word == "ckptdb.sqlite" else word for word in shlex.split(line)]
    return [*words, "--host", "127.0.0.1", "--port", str(port)]


def check_views(port, demo):
    for (name,) in demo.rows("SELECT name FROM sqlite_master WHERE type = 'view'"):
        view = METADATA["tables"][name]
        page = html.unescape(fetch(port, f"/ckptdb/{name}?_size=1"))
        for words in (view["description"], *view["columns"].values()):
            assert words in page, (name, words)
        facets = json.loads(fetch(port, f"/ckptdb/{name}.json?_size=1"))["facet_results"]
        assert set(facets) == set(view.get("facets", [])), name
        for column, facet in facets.items():
            counts = demo.rows(f"SELECT {column}, count(*) FROM {name} WHERE {column} IS NOT NULL GROUP BY 1")
            assert {row["value"]: row["count"] for row in facet["results"]} == dict(counts), (name, column)
    tables = json.loads(fetch(port, "/ckptdb.json"))["tables"]
    assert tables and [table["name"] for table in tables if not table["hidden"]] == []


def check_recipes(port, demo):
    for name, query in METADATA["queries"].items():
        examples = dict(
            re.findall(r"The field (\w+) takes a \w+ such as (\S+)[.,](?: |$)", query.get("description", ""))
        )
        served = json.loads(fetch(port, f"/ckptdb/{name}.json?{urlencode(examples)}"))["rows"]
        with closing(sqlite3.connect(demo.db)) as db:
            expected = db.execute(query["sql"], examples).fetchall()
        assert expected or not examples, name
        assert len(served) == len(expected), name
        for row, wanted in zip(served, expected, strict=True):
            # Datasette brings its own SQLite, which may round a last digit the other way.
            assert all(a == b or abs(a - b) < 0.11 for a, b in zip(row, wanted, strict=True)), (name, row, wanted)


with tempfile.TemporaryDirectory() as scratch:
    demo = Demo(sys.argv[1], scratch)
    demo.index()
    demo.run("scrub", codes=(0, 1, 3))
    port = free_port()
    with serving(documented_command(demo, port), port, cwd=TOP):
        check_views(port, demo)
        check_recipes(port, demo)
        new_rows = "/ckptdb/checkpoints.json?step=20000&_shape=array"
        assert json.loads(fetch(port, new_rows)) == []
        added = str(demo.add_checkpoint(20000))
        demo.index()
        eventually(lambda: [row["checkpoint"] for row in json.loads(fetch(port, new_rows))] == [added], "the new row")
