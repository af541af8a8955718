#!/usr/bin/env python3
"""The gauges pass promtool and come out of a real node_exporter as the SQL has them, and the alerts fire."""

import os
import re
import shutil
import subprocess
import sys
import tempfile

from demo_index import TOP, Demo
from loopback import fetch, free_port, serving

ALERTS = TOP / "tools/dashboards/prometheus/alerts.yml"
ODD_TEAM = 'a"b\\c\nd {é}'


def samples(text):
    """As {(name, label values in the order of their names): value}."""
    found = {}
    for name, labels, value in re.findall(r"^ckptdb_(\w+)\{(.*)\} (\S+)$", text, re.M):  # So with no timestamp.
        pairs = sorted(re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', labels))
        values = [re.sub(r"\\(.)", lambda m: "\n" if m[1] == "n" else m[1], value) for _, value in pairs]
        assert (name, *values) not in found, f"twice: {name}{labels}"
        found[(name, *values)] = float(value)
    assert found and len(found) == text.count("\nckptdb_")
    return found


def check_against_sql(gauges, demo):
    for root, status, count, size in demo.rows(
        "SELECT root, status, count(*), sum(file_bytes) FROM checkpoints GROUP BY 1, 2"
    ):
        assert (gauges["checkpoints", root, status], gauges["checkpoint_bytes", root, status]) == (count, size)
    for *key, count, size in demo.rows(
        "SELECT l.name, root, value, sum(checkpoint_count), sum(file_bytes) FROM labels l JOIN runs USING (run)"
        " GROUP BY 1, 2, 3"
    ):
        assert (gauges[("label_checkpoints", *key)], gauges[("label_bytes", *key)]) == (count, size), key
    lab = str(demo.lab)
    assert gauges["last_success_timestamp_seconds", lab] == demo.value("SELECT succeeded_at FROM roots")
    assert gauges["last_scan_duration_seconds", lab] == demo.value(
        "SELECT seconds FROM scans WHERE root = ? ORDER BY scan_id DESC", lab
    )


def main(demo):
    subprocess.run(["promtool", "check", "rules", ALERTS], check=True)
    subprocess.run(["promtool", "test", "rules", TOP / "tests/system/prometheus_alerts.yml"], check=True)

    shutil.copytree(demo.lab / "robotics", demo.lab / ODD_TEAM)
    shutil.copytree(demo.lab / "robotics", demo.lab / os.fsdecode(b"not-utf8-\xff"))
    demo.index(demo.lab, demo.scratch / "absent", codes=(3,))
    collected = demo.scratch / "textfile"
    collected.mkdir()
    for directory in (demo.scratch, collected):
        directory.chmod(0o755)
    os.umask(0o077)
    file = collected / "ckptdb.prom"
    demo.run("export", "prometheus", "-o", file)
    subprocess.run(["promtool", "check", "metrics"], input=file.read_bytes(), check=True)
    exported = {key[0] for key in samples(file.read_text())}
    assert set(re.findall(r"ckptdb_(\w+)", ALERTS.read_text())) <= exported

    port = free_port()
    command = [
        shutil.which("prometheus-node-exporter") or "node_exporter",
        f"--web.listen-address=127.0.0.1:{port}",
        "--collector.disable-defaults",
        "--collector.textfile",
        f"--collector.textfile.directory={collected}",
    ]
    with serving(command, port, user="nobody" if os.geteuid() == 0 else None):
        for step in (20000, 22500):
            scraped = fetch(port, "/metrics")
            assert "\nnode_textfile_scrape_error 0\n" in scraped
            assert samples(scraped) == samples(file.read_text())
            assert ("label_bytes", "team", str(demo.lab), ODD_TEAM) in samples(scraped)
            check_against_sql(samples(scraped), demo)
            demo.add_checkpoint(step)
            demo.index()
            demo.run("export", "prometheus", "-o", file)


with tempfile.TemporaryDirectory() as scratch:
    main(Demo(sys.argv[1], scratch))
