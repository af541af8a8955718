"""The gauges pass promtool and come out of a real node_exporter as the SQL has them, and the alerts fire."""

import os
import re
import shutil
import subprocess

import pytest
from gauge_text import samples
from harness import TOP
from loopback import fetch, free_port, serving

ALERTS = TOP / "tools/dashboards/prometheus/alerts.yml"
ODD_TEAM = 'a"b\\c\nd {é}'


@pytest.fixture(scope="module")
def demo(module_demo):
    demo = module_demo
    shutil.copytree(demo.lab / "robotics", demo.lab / ODD_TEAM)
    shutil.copytree(demo.lab / "robotics", demo.lab / os.fsdecode(b"not-utf8-\xff"))
    demo.index(demo.lab, demo.scratch / "absent", codes=(3,))
    demo.run("scrub", demo.lab / "vision")
    return demo


def export(demo, file):
    """The strict umask must not shut node_exporter out."""
    umask = os.umask(0o077)
    try:
        demo.run("export", "prometheus", "-o", file)
    finally:
        os.umask(umask)


@pytest.fixture(scope="module")
def file(demo):
    collected = demo.scratch / "textfile"
    collected.mkdir()
    for directory in (demo.scratch, collected):
        directory.chmod(0o755)
    file = collected / "ckptdb.prom"
    subprocess.run(["install", "-m", "644", "/dev/null", file], check=True)  # As docs/dashboards.md says.
    export(demo, file)
    return file


@pytest.fixture(scope="module")
def port(file):
    port = free_port()
    command = [
        shutil.which("prometheus-node-exporter") or "node_exporter",
        f"--web.listen-address=127.0.0.1:{port}",
        "--collector.disable-defaults",
        "--collector.textfile",
        f"--collector.textfile.directory={file.parent}",
    ]
    with serving(command, port, user="nobody" if os.geteuid() == 0 else None):
        yield port


@pytest.fixture(scope="module", params=["first export", "next export"])
def scraped(request, demo, file, port):
    if request.param == "next export":
        demo.add_checkpoint()
        demo.index()
        export(demo, file)
    return fetch(port, "/metrics")


@pytest.fixture
def gauges(scraped):
    return samples(scraped)


def test_the_alerts_are_valid():
    subprocess.run(["promtool", "check", "rules", ALERTS], check=True)


def test_the_alerts_fire_when_they_should():
    subprocess.run(["promtool", "test", "rules", TOP / "tests/system/prometheus_alerts.yml"], check=True)


def test_the_gauges_are_valid(file):
    subprocess.run(["promtool", "check", "metrics"], input=file.read_bytes(), check=True)


def test_the_alerts_use_only_gauges_that_are_exported(demo):
    demo.rows("UPDATE _root SET days_until_full = 9")  # A disk that is not filling up has no such gauge.
    export(demo, file := demo.scratch / "filling.prom")
    exported = {key[0] for key in samples(file.read_text())}
    assert set(re.findall(r"ckptdb_(\w+)", ALERTS.read_text())) <= exported


def test_node_exporter_serves_the_whole_file(scraped, file):
    assert "\nnode_textfile_scrape_error 0\n" in scraped
    assert samples(scraped) == samples(file.read_text())


def test_a_label_that_needs_escaping_arrives_whole(gauges, demo):
    assert ("label_bytes", "team", str(demo.lab), ODD_TEAM) in gauges


def test_checkpoints_by_status_equal_the_sql(gauges, demo):
    for root, status, count, size in demo.rows(
        "SELECT root, status, count(*), sum(file_bytes) FROM checkpoints GROUP BY 1, 2"
    ):
        assert (gauges["checkpoints", root, status], gauges["checkpoint_bytes", root, status]) == (count, size)


def test_checkpoints_by_label_equal_the_sql(gauges, demo):
    for *key, count, size in demo.rows(
        "SELECT l.name, root, value, sum(checkpoint_count), sum(file_bytes) FROM labels l JOIN runs USING (run)"
        " GROUP BY 1, 2, 3"
    ):
        assert (gauges[("label_checkpoints", *key)], gauges[("label_bytes", *key)]) == (count, size), key


def test_findings_equal_the_sql(gauges, demo):
    for code, root, severity, count, newest in demo.rows(
        "SELECT code, coalesce(root, location), severity, count(*), max(first_seen_at) FROM findings GROUP BY 1, 2, 3"
    ):
        key = (code, root, severity)
        assert (gauges[("findings", *key)], gauges[("newest_finding_timestamp_seconds", *key)]) == (count, newest), key


def test_only_the_absent_root_is_missing(gauges, demo):
    assert (gauges["root_missing", str(demo.lab)], gauges["root_missing", str(demo.scratch / "absent")]) == (0, 1)


COMPLETE = "FROM checkpoints WHERE status = 'complete' AND scrubbed_at"
ROOT_GAUGES = {
    "experiments": "SELECT count(*) FROM experiments",
    "good_checkpoints": "SELECT sum(is_good) FROM checkpoints",
    "scrubbed_checkpoints": f"SELECT count(*) {COMPLETE} NOT NULL",
    "scrubbed_bytes": f"SELECT sum(file_bytes) {COMPLETE} NOT NULL",
    "unscrubbed_checkpoints": f"SELECT count(*) {COMPLETE} IS NULL",
    "unscrubbed_bytes": f"SELECT sum(file_bytes) {COMPLETE} IS NULL",
    "oldest_scrub_timestamp_seconds": "SELECT min(scrubbed_at) FROM checkpoints",
    "last_success_timestamp_seconds": "SELECT succeeded_at FROM roots",
    "last_scan_duration_seconds": "SELECT seconds FROM scans WHERE root LIKE '%/lab' ORDER BY scan_id DESC",
}


@pytest.mark.parametrize("name", ROOT_GAUGES)
def test_a_gauge_of_the_root_equals_the_sql(gauges, demo, name):
    assert gauges[name, str(demo.lab)] == demo.value(ROOT_GAUGES[name])
