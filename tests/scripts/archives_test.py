"""Tars and zips are directories. Python's own tarfile and zipfile write them."""

import gzip
import io
import os
import random
import shutil
import subprocess
import tarfile
import zipfile

import pytest
from saves import LONG_AGO, Lab, safetensors_save, state, torch_save, trainer_step, weights, write

KINDS = ["tar", "tar.gz", "tar.xz", "tar.bz2", "tar.zst", "zip", "stored.zip"]
FACTS = "step, status, framework, param_count, global_step, has_optimizer, is_good, file_count, weights_digest"


@pytest.fixture
def site(ckptdb, scratch):
    (scratch / "root").mkdir()
    return Lab(ckptdb, scratch / "root")


@pytest.fixture
def run(scratch):
    for step in (10, 20, 30):
        trainer_step(scratch / "staging/run", step, step, log=[{"step": step, "loss": 1 / step}])
    return scratch / "staging/run"


def pack(source, archive, name=None):
    archive.parent.mkdir(parents=True, exist_ok=True)
    name, ending = name or source.name, archive.suffix[1:]
    if ending == "zip":
        with zipfile.ZipFile(
            archive, "w", zipfile.ZIP_STORED if "stored" in archive.name else zipfile.ZIP_DEFLATED
        ) as out:
            for file in [source, *sorted(source.rglob("*"))]:
                out.write(file, name / file.relative_to(source))
    elif ending == "zst":
        command = ["cmake", "-E", "tar", "cf", archive, "--zstd", "--format=gnutar", source.name]
        subprocess.run(command, cwd=source.parent, check=True)
    else:
        with tarfile.open(archive, "w:" + ending.replace("tar", "")) as out:
            out.add(source, name)
    return archive


def bytes_under(root):
    return sum(file.stat().st_size for file in root.rglob("*") if file.is_file())


def assert_bytes_add_up(site):
    assert site.ckptdb.value("SELECT file_bytes + coalesce(other_bytes, 0) FROM roots") == bytes_under(site.root)
    assert sum(row["file_bytes"] for row in site.ckptdb.json("du", "--by", "status")) == bytes_under(site.root)


def errors(site, *options):
    rows = site.ckptdb.json("check", *options, codes=(0, 1))
    return {row["code"] for row in rows if row["severity"] == "error"}


@pytest.mark.parametrize("kind", KINDS)
def test_a_packed_run_has_the_facts_of_the_unpacked_one(site, run, kind):
    shutil.copytree(run, site / "plain/run")
    archive = pack(run, site / f"old/backup.{kind}")
    site.index()
    site.ckptdb.run("scrub")
    query = f"SELECT {FACTS} FROM checkpoints WHERE archive IS ? ORDER BY step"
    assert len(packed := site.ckptdb.rows(query, str(archive))) == 3
    assert packed == site.ckptdb.rows(query, None)
    assert all(row[-1] for row in packed)
    assert site.ckptdb.value("SELECT count(DISTINCT experiment) FROM curves") == 2
    assert errors(site, "--deep") == set()
    assert site.latest(f"old/backup.{kind}/run") == "checkpoint-30"
    assert site.latest(f"old/backup.{kind}") == "run/checkpoint-30"
    assert "layers" in site.ckptdb.run("show", archive / "run/checkpoint-10")
    assert {"fact": "kind", "value": "checkpoint"}.items() <= site.ckptdb.json(
        "explain", archive / "run/checkpoint-10"
    )[0].items()
    site.ckptdb.run("diff", "--values", site / "plain/run/checkpoint-20", archive / "run/checkpoint-20")
    assert_bytes_add_up(site)


def test_orbax_is_read_inside_nested_archives(site, tiny, scratch):
    pack(tiny, scratch / "one/inner.tar.gz")
    pack(scratch / "one", scratch / "two/middle.zip")
    outer = pack(scratch / "two", site / "outer.tar")
    assert set(site.column("archive").values()) == {str(outer)}
    assert list(site.column("status").values()) == ["complete"] * 2
    assert errors(site, "--deep") == set()
    assert_bytes_add_up(site)


def test_nesting_has_a_limit(site, run, scratch):
    source = run
    for level in range(5):
        source = pack(source, scratch / f"level-{level}/a.tar").parent
    shutil.copy(source / "a.tar", site.root)
    assert site.findings() == ["archive_not_read"]
    assert site.latest("") == 2
    assert_bytes_add_up(site)


@pytest.mark.parametrize("kind", ["tar", "tar.bz2", "zip"])
def test_an_archive_may_be_one_checkpoint(site, run, kind):
    pack(run / "checkpoint-20", site / f"run/checkpoint-20.{kind}", ".")
    for _ in range(2):
        assert site.column("step || status") == {f"run/checkpoint-20.{kind}": "20complete"}
        assert_bytes_add_up(site)
    assert "layers" in site.ckptdb.run("show", site / f"run/checkpoint-20.{kind}")


@pytest.mark.parametrize("inside", ["", "run", "run/checkpoint-10"])
def test_a_root_may_be_an_archive_or_lie_in_one(site, run, inside):
    archive = pack(run, site / "backup.tar.gz")
    for _ in range(2):
        site.ckptdb.run("index", archive / inside)
        assert site.ckptdb.value("SELECT count(*) FROM checkpoints") == (1 if "10" in inside else 3)


def test_a_rescan_keeps_the_rows_and_follows_changes(site, run):
    write(run / "config.yaml", "lr: 0.1\n")
    archive = pack(run, site / "backup.tar.gz")
    site.index()
    views = ("checkpoints", "folders", "settings", "curves", "logs", "runs")
    before = [site.ckptdb.rows(f"SELECT * FROM {view}") for view in views]
    site.index()
    assert [site.ckptdb.rows(f"SELECT * FROM {view}") for view in views] == before
    assert site.ckptdb.column("SELECT unchanged FROM scans ORDER BY scan_id") == [0, 3]
    shutil.rmtree(run / "checkpoint-10")
    pack(run, archive)
    assert sorted(site.column("step").values()) == [20, 30]
    archive.rename(site / "backup.bin")
    assert site.column("step") == {}
    assert_bytes_add_up(site)


def test_shards_merge_into_the_rows_of_one_scan(site, run, scratch):
    for name in ("a.tar", "x/b.zip", "x/y/z/c.tar.gz", "w/cut-run.tar"):
        pack(run, site / name)
    os.truncate(site / "w/cut-run.tar", 9000)
    for shard in range(3):
        site.ckptdb.db = scratch / f"shard-{shard}.sqlite"
        site.index("--shard", f"{shard}/3")
    site.ckptdb.db = scratch / "merged.sqlite"
    site.ckptdb.run("merge", *scratch.glob("shard-?.sqlite"))
    queries = [
        "SELECT checkpoint, archive, status, file_bytes FROM checkpoints ORDER BY 1",
        "SELECT * FROM folders ORDER BY 1",
        "SELECT location, code FROM problems ORDER BY 1, 2",
    ]
    merged = [site.ckptdb.rows(query) for query in queries]
    site.ckptdb.db = scratch / "whole.sqlite"
    site.index()
    assert merged == [site.ckptdb.rows(query) for query in queries]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("share", [0.4, 0.8])
def test_a_cut_archive_is_an_error_until_it_is_gone(site, run, kind, share):
    archive = pack(run, site / f"old.{kind}")
    whole = archive.read_bytes()
    write(archive, whole[: int(len(whole.rstrip(b"\0")) * share)])
    for _ in range(2):
        site.index()
        assert "truncated_file" in errors(site) or "corrupt_file" in errors(site)
    assert site.latest(f"old.{kind}/run") in ("checkpoint-10", "checkpoint-20", 2)
    assert site.latest(f"old.{kind}/elsewhere") == 2
    assert_bytes_add_up(site)
    archive.unlink()
    site.index("--allow-empty")
    assert site.ckptdb.rows("SELECT * FROM problems") == []


def test_a_step_is_damaged_if_the_tar_ends_between_its_files(site, run):
    archive = pack(run, site / "run.tar")
    with tarfile.open(archive) as tar:
        os.truncate(archive, tar.getmember("run/checkpoint-30/training_args.bin").offset)
    assert sorted(site.column("step || status").values()) == ["10complete", "20complete", "30damaged"]


@pytest.mark.parametrize("inner", [None, "inner.tar"])
def test_a_flipped_bit_fails_the_crc_of_a_zip(site, scratch, inner):
    safetensors_save(scratch / "run/step_1.safetensors", weights())
    source = pack(scratch / "run", scratch / "box" / inner).parent if inner else scratch / "run"
    archive = pack(source, site / "stored.zip")
    write(archive, archive.read_bytes().replace(b"\0\0\0\x3f" * 4, b"\1\0\0\x3f" * 4, 1))
    site.index()
    assert errors(site) == set()
    assert "corrupt_chunk" in errors(site, "--deep")
    site.ckptdb.run("scrub")
    assert "corrupt_chunk" in errors(site)


def test_a_flipped_bit_fails_the_crc_of_gzip(site, run, scratch):
    tar = pack(run, scratch / "run.tar").read_bytes()
    write(site / "run.tar.gz", gzip.compress(tar, 0).replace(b"\0\0\0\x3f" * 4, b"\1\0\0\x3f" * 4, 1))
    assert set(site.column("status").values()) == {"damaged"}


@pytest.mark.parametrize("form", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT, tarfile.USTAR_FORMAT])
def test_members_lead_nowhere_but_into_the_archive(site, scratch, form):
    torch_save(model := scratch / "model.pt", state())
    long = "d" * 90 + "/" + "e" * 40
    with tarfile.open(site / "a.tar", "w", format=form) as out:
        for name in ("../step_1.pt", "/step_2.pt", "run/../../step_3.pt", "./run//step_4.pt", f"{long}/step_5.pt"):
            member = tarfile.TarInfo(name)
            member.size = model.stat().st_size
            out.addfile(member, io.BytesIO(model.read_bytes()))
        for name, kind in (("run/step_6.pt", tarfile.SYMTYPE), ("run/step_7.pt", tarfile.LNKTYPE)):
            member = tarfile.TarInfo(name)
            member.type, member.linkname = kind, str(model)
            out.addfile(member)
    site.index("--follow-symlinks")
    assert sorted(site.column("step")) == [f"a.tar/{long}/step_5.pt", "a.tar/run/step_4.pt"]
    assert site.ckptdb.rows("SELECT * FROM symlinks") == []
    assert site.latest("a.tar/run") == 3


def test_a_bomb_is_refused_at_its_header(site):
    member = tarfile.TarInfo("model.pt")
    member.size = 1 << 40
    write(site / "bomb.tar.gz", gzip.compress(member.tobuf() + bytes(1 << 20)))
    assert site.findings() == ["archive_not_read"]


def test_a_sparse_tar_of_100_gb_costs_its_headers(site):
    size = 10**10
    text = b'{"a.weight":{"dtype":"U8","shape":[%d],"data_offsets":[0,%d]}}' % (size, size)
    with (site / "big.tar").open("wb") as out:
        for step in range(10):
            member = tarfile.TarInfo(f"run/step_{step}.safetensors")
            member.size, member.mtime = 8 + len(text) + size, LONG_AGO
            out.write(member.tobuf(tarfile.GNU_FORMAT) + len(text).to_bytes(8, "little") + text)
            out.seek((out.tell() + size + 511) // 512 * 512)
        out.write(bytes(1024))
    site.ckptdb.launcher = ("prlimit", "--cpu=5")
    assert list(site.column("param_count").values()) == [size] * 10
    assert_bytes_add_up(site)


def test_a_large_compressed_tar_is_one_row_until_unpack_allows_it(site, run):
    write(run / "noise.dat", random.Random(1).randbytes(20_000))
    pack(run, site / "job/x.tar.gz")
    site.index("--unpack", "10K")
    assert site.column("step") == {}
    assert site.findings() == ["archive_not_read"]
    assert [site.latest(path) for path in ("job", "job/x.tar.gz", "job/x.tar.gz/run")] == [2, 2, 2]
    assert_bytes_add_up(site)
    site.index("--unpack", "1M")
    assert len(site.column("step")) == 3
    assert site.findings() == []
    site.index("--unpack", "0")
    assert site.findings() == ["archive_not_read"]
    site.ckptdb.run("index", site.root, "--unpack", "much", codes=(2,))


def test_containers_of_formats_and_data_sets_are_no_directories(site, scratch):
    torch_save(site / "a/checkpoint.pth.tar", state())
    torch_save(site / "b/model.zip", state())
    write(scratch / "samples/1.jpg", "x")
    os.truncate(pack(scratch / "samples", site / "c/train-01.tar"), 2600)
    pack(scratch / "samples", site / "c/photos.zip")
    assert site.column("archive") == {"a/checkpoint.pth.tar": None}
    assert site.findings() == []
    assert sorted(map(site.relative, site.ckptdb.column("SELECT folder FROM folders"))) == ["b", "c"]


@pytest.mark.parametrize("name", ["model.pt", "a.tar"])
def test_a_first_scrub_sees_a_flipped_bit_in_a_file_of_torch_save(site, scratch, name):
    torch_save(model := scratch / "run/model.pt", state())
    write(model, model.read_bytes().replace(b"\0\0\0\x3f" * 4, b"\1\0\0\x3f" * 4, 1))
    pack(model.parent, site / name) if name == "a.tar" else shutil.copy2(model, site / name)
    site.index()
    assert errors(site) == set()
    site.ckptdb.run("scrub")
    assert "corrupt_chunk" in errors(site)


@pytest.mark.parametrize("kind", ["tar", "tar.gz"])
def test_a_hard_link_is_the_member_that_it_names(site, scratch, kind):
    torch_save(scratch / "run/step_1.pt", state())
    os.link(scratch / "run/step_1.pt", scratch / "run/step_2.pt")
    archive = pack(scratch / "run", site / f"run.{kind}")
    site.index()
    assert list(site.column("status").values()) == ["complete"] * 2
    assert_bytes_add_up(site)
    assert site.latest(f"run.{kind}/run") == "step_2.pt"
    site.ckptdb.run("diff", "--values", scratch / "run", archive)


def test_reclaim_keeps_a_step_that_holds_an_archive(site, run):
    for step in (10, 20, 30):
        shutil.copytree(run / f"checkpoint-{step}", site / f"run/checkpoint-{step}")
    for step in (20, 30):
        os.utime(pack(run / f"checkpoint-{step}", site / f"run/checkpoint-{step}/export.tar"), (LONG_AGO, LONG_AGO))
    assert site.reclaimed() == ["run/checkpoint-10"]


def test_reclaim_lists_no_member_and_relies_on_none(site, run):
    pack(run, site / "old/run.tar")
    for step in (10, 20):
        shutil.copytree(run / f"checkpoint-{step}", site / f"run/checkpoint-{step}")
    pack(run / "checkpoint-30", site / "run/checkpoint-30.tar", ".")
    pack(run / "checkpoint-10", site / "run/checkpoint-5.tar", ".")
    assert site.reclaimed() == ["run/checkpoint-10"]


def test_latest_prefers_a_run_to_its_backup(site, run):
    pack(run, site / "project/backup.tar")
    shutil.copytree(run, site / "project/run")
    assert site.latest("project") == "run/checkpoint-30"


def test_latest_is_in_doubt_if_a_later_step_is_packed_beside_it(site, run):
    shutil.copytree(run / "checkpoint-20", site / "run/checkpoint-20")
    pack(run / "checkpoint-10", site / "run/checkpoint-10.tar.gz")
    assert site.latest() == "checkpoint-20"
    pack(run / "checkpoint-30", site / "run/checkpoint-30.tar.gz")
    assert site.latest() == 3


def test_a_path_leads_into_an_archive_that_lies_in_a_checkpoint(site, run):
    shutil.copytree(run / "checkpoint-10", site / "step_10")
    pack(run, site / "step_10/old.tar")
    assert site.latest("step_10/old.tar/run") == "checkpoint-30"
    assert list(site.column("step")) == ["step_10"]
