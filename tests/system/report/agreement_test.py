"""The commands, the page and the gauges give one account of health and space."""

import os
import re
import shutil
from collections import Counter

from demo_index import write_safetensors
from gauge_text import samples
from minio_server import BUCKET, Minio

from report.pages import NAMES, size

RULES = ["--keep-last", "1"]
ANY_OUTCOME = (0, 1, 3)


def total(gauges, name):
    return sum(value for key, value in gauges.items() if key[0] == name)


def rot(checkpoint):
    """Flips a bit in the middle of its largest file, and puts the file's times back."""
    file = max((path for path in checkpoint.rglob("*") if path.is_file()), key=lambda path: path.stat().st_size)
    before, data = file.stat(), bytearray(file.read_bytes())
    data[len(data) // 2] ^= 1
    file.write_bytes(data)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def assert_one_account(report):
    """Returns the codes of the findings."""
    demo, page = report.demo, report.page
    report.show(*RULES)
    gauges = samples(demo.run("export", "prometheus", *RULES))
    assert_same_space(demo, page, gauges)
    assert_same_reclaimable(demo, page, gauges)
    return assert_same_findings(demo, page, report, gauges)


def assert_same_findings(demo, page, report, gauges):
    findings = demo.json("check", codes=ANY_OUTCOME)
    errors = sum(finding["severity"] == "error" for finding in findings)
    page.show_all("#findings")
    parts = "[node.firstChild.dataset.kind, node.firstChild.textContent, node.lastChild.textContent]"
    expected = [[f["severity"], f["code"].replace("_", " "), f["message"].replace("`", "")] for f in findings]
    assert sorted(page.each("#findings .finding", parts)) == sorted(expected)
    assert page.text("#total-errors strong") == str(errors)
    assert page.texts("#total-errors[data-tone=bad] .title") == ["Errors"] * bool(errors)
    assert f"<p>{errors} error" in report.file.read_text()  # What a mail preview shows.
    headings = dict(page.each("#findings h3", "[node.title, node.lastChild.textContent]"))
    for experiment, last_good in demo.rows("SELECT experiment, last_good FROM findings WHERE last_good > ''"):
        assert last_good.rpartition("/")[2] in headings[experiment]

    counted = Counter()
    for (name, *labels), value in gauges.items():
        if name == "findings":
            counted[labels[2], labels[0]] += value
    assert counted == Counter((finding["severity"], finding["code"]) for finding in findings)
    assert total(gauges, "errors") == errors
    return {finding["code"] for finding in findings}


def assert_same_space(demo, page, gauges):
    rows = demo.json("du")
    held, is_lower_bound = sum(row["file_bytes"] for row in rows), any(row["is_lower_bound"] for row in rows)
    assert page.text("#total-space strong") == size(held, is_lower_bound)
    assert total(gauges, "checkpoint_bytes") + total(gauges, "other_bytes") == held
    assert (total(gauges, "bytes_are_lower_bound") > 0) == is_lower_bound
    for key in ("format", "role", "dtype", "status"):
        page.each("#contents .switcher button", f"node.textContent === '{key.title()}' && node.click()")
        page.show_all("#contents")
        rows = demo.json("du", "--by", key)
        expected = [(row[key] or row["note"], size(row["file_bytes"], row["is_lower_bound"])) for row in rows]
        assert list(zip(page.texts(".bars .name"), page.texts(".bars .size"), strict=True)) == expected
    for root, _, shown, *_ in page.rows("#roots"):
        rows = demo.json("du", root)
        is_lower_bound = any(row["is_lower_bound"] for row in rows)
        assert shown == size(sum(row["file_bytes"] for row in rows), is_lower_bound), root
        assert gauges["bytes_are_lower_bound", root] == is_lower_bound, root


def assert_same_reclaimable(demo, page, gauges):
    rows = page.rows("#reclaim")
    listed = [demo.json(*command.split()[1:], codes=ANY_OUTCOME) for command, *_ in rows]
    sizes = [sum(checkpoint["freed_bytes"] for checkpoint in checkpoints) for checkpoints in listed]
    assert [row[1:3] for row in rows] == [[str(len(a)), size(b)] for a, b in zip(listed, sizes, strict=True)]
    assert page.text("#total-reclaimable strong") == size(sizes[0])
    assert total(gauges, "reclaimable_checkpoints") == len(listed[0])
    assert total(gauges, "reclaimable_bytes") == sizes[0]


def test_all_agree_on_storage_with_every_kind_of_fault(demo, page, report):
    """The demo archive has a cut file, an abandoned save, a diverged run and a copy of metadata alone."""
    lab, mounted = demo.lab, demo.scratch / "mounted"
    shutil.copytree(lab / "robotics", mounted / "robotics")
    log = [{"step": step, "loss": 1 if step < 150 else float("nan")} for step in range(0, 201, 50)]
    demo.add_experiment(lab / "speech/asr/diverged-in-its-log", log)
    for step, weight in ((1, 0.5), (2, 0.25), (3, float("nan"))):
        write_safetensors(lab / f"language/torch/poisoned/step_{step}.safetensors", {"fc.weight": [weight, 1]})
    (lab / "vision/pinned").symlink_to("cifar/convnet/5000")
    with open(lab / "speech/corpus.tar", "wb") as corpus:
        corpus.truncate(40 << 20)
    demo.index(lab, mounted)
    demo.run("scrub", lab / "language", codes=ANY_OUTCOME)
    demo.let_days_pass(1)

    rot(lab / "language/release/base-backup/6000")
    demo.run("scrub", lab / "language/release", "--again", "0s", codes=ANY_OUTCOME)
    shutil.rmtree(mounted)
    shutil.rmtree(lab / "speech/keywords")
    shutil.rmtree(lab / "language/tinylm/base/2000/state/ocdbt.process_0")
    (lab / "robotics/walker").chmod(0)
    (lab / "vision/cifar/finetune/1000").chmod(0)
    demo.index(lab, mounted, codes=(3,))

    codes = {
        "truncated_file",
        "missing_data",
        "abandoned_save",
        "newest_is_bad",
        "metric_diverged",
        "metadata_only",
    }
    codes |= {"root_missing", "permission_denied", "run_deleted", "values_changed", "non_finite_weights"}
    assert codes <= assert_one_account(report)
    assert [row[1] for row in page.rows("#roots")] == ["partial", "failed"]
    report.go(by="label:team")
    teams = [row for row in demo.json("du", "--by", "label:team") if row["file_bytes"] > 200_000]
    expected = [(row["label"], size(row["file_bytes"], row["is_lower_bound"])) for row in teams]
    assert report.tiles()[: len(teams)] == expected


def test_a_diverged_run_alone_is_not_healthy(demo, page, report):
    demo.index(demo.lab / "language/tinylm/high-lr")
    assert "metric_diverged" in assert_one_account(report)
    assert page.texts("#findings h3 .badge") == ["last good: 2000"]


def test_an_only_root_that_is_unmounted_is_not_healthy(demo, page, report):
    root = demo.lab / "vision"
    demo.index(root)
    assert assert_one_account(report) == set()
    assert "Nothing does" in page.text("#findings")
    shutil.rmtree(root)
    demo.index(root, codes=(2,))
    assert assert_one_account(report) == {"root_missing"}
    assert page.text("#total-reclaimable strong") == "0 B"
    assert samples(demo.run("export", "prometheus"))["root_missing", str(root)] == 1


def test_a_root_is_partial_until_all_is_read_and_what_was_hidden_is_not_growth(demo, page, report):
    hidden = [demo.lab / "vision", demo.lab / "robotics/walker/ppo/50000/state"]
    for directory in hidden:
        directory.chmod(0)
    demo.index(codes=(3,))
    demo.let_days_pass(1)
    demo.index(demo.lab / "speech")
    report.show()
    assert page.rows("#roots")[0][1] == "partial"
    assert re.search("^≥ ", page.text("#total-space strong"))
    for directory in hidden:
        directory.chmod(0o755)
    demo.index()
    report.show()
    assert page.rows("#roots")[0][1] == "ok"
    assert re.search(r"^Space\d.*No change in 24 h", page.text("#total-space"))


def test_all_agree_on_a_bucket_beside_a_disk(demo, page, report):
    url = f"s3://{BUCKET}/lab"
    minio = Minio(demo.scratch / "minio")
    demo.environment = minio.client_environment | {"PATH": os.environ["PATH"]}
    with minio.running():
        minio.upload(demo.lab / "language/tinylm/high-lr", "lab/language/high-lr")
        demo.index(url, demo.lab / "robotics")
        assert "metric_diverged" in assert_one_account(report)
    assert [name for name, _ in report.tiles()] == [f"{url}/language/high-lr", f"{demo.lab}/robotics/walker/ppo"]
    report.go(q=f"{url}/language/high-lr/2000/state")
    page.click(f"{NAMES} a")
    assert page.text("#experiment > header code") == f"{url}/language/high-lr"
    assert page.text("#last-good strong") == "2,000"
