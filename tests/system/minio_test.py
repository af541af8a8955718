"""The fixtures, and each directory given with --upload, give the same views from a real MinIO as from a disk."""

import functools
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import Ckptdb, unpack
from minio_server import BUCKET, SECRET, Minio

TINY = f"s3://{BUCKET}/cases/tiny"

# What only a file system has, what only a bucket has, and what belongs to one index file.
UNSHARED = {"owner", "disk_bytes", "storage_class", "checkpoint_id", "item_id", "tree_id", "scan_id"}
UNSHARED |= {"capacity_bytes", "free_bytes", "days_until_full", "file_id"}
UNSHARED |= {"first_seen_at", "scanned_at", "succeeded_at", "started_at", "seconds"}


def make_like_a_bucket(directory):
    """A bucket has no symlinks, and no fine times."""
    for path in list(directory.rglob("*")):
        if path.is_symlink():
            path.unlink()
        else:
            os.utime(path, (int(path.stat().st_mtime),) * 2)


def make_crowd(directory, checkpoint):
    """Enough pages for the listing to be split, under names that need escaping or that sit beside a cut."""
    for run in ["lr=1e-3 b+c", "run1", "run1-old", "run10", "100% é&<x>"]:
        for step in range(20):
            (directory / run / f"logs_{step}").mkdir(parents=True)
            for shard in range(50):
                (directory / run / f"logs_{step}" / str(shard)).write_text("x" * shard)
        shutil.copytree(checkpoint, directory / run / "1")


def views(ckptdb, root):
    def shared(row):
        return repr({name: value for name, value in row.items() if name not in UNSHARED}).replace(str(root), "ROOT")

    return {view: sorted(map(shared, ckptdb.records(f'SELECT * FROM "{view}"'))) for view in ckptdb.views()}


def index(ckptdb, *arguments, code=0):
    done = ckptdb.call("index", *arguments, codes=(code,))
    assert SECRET not in done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def minio(module_scratch):
    minio = Minio(module_scratch / "minio")
    with minio.running():
        yield minio


@pytest.fixture(scope="module")
def uploaded(minio, module_scratch):
    """Makes and uploads a tree when it is first asked for, and gives its directory and its URL."""

    @functools.cache
    def upload(tree):
        directory = module_scratch / str(tree).replace("/", "_")
        if isinstance(tree, Path):
            shutil.copytree(tree, directory, symlinks=True)
        elif tree == "crowd":
            make_crowd(directory, upload("cases")[0] / "tiny/1")
        else:
            unpack(tree, directory)
        make_like_a_bucket(directory)
        minio.upload(directory, directory.name)
        return directory, f"s3://{BUCKET}/{directory.name}"

    return upload


@pytest.fixture
def remote(program, scratch, minio, uploaded):
    """The program, with an index of its own and the keys to a bucket that holds the small cases."""
    uploaded("cases")
    return Ckptdb(program, scratch / "bucket.sqlite", dict(minio.client_environment))


def pytest_generate_tests(metafunc):
    if "tree" in metafunc.fixturenames:
        large = ["lab", "crowd", *(path.resolve() for path in metafunc.config.getoption("upload"))]
        metafunc.parametrize(
            "tree", ["cases", *(pytest.param(tree, marks=pytest.mark.slow) for tree in large)], ids=str, scope="module"
        )


@pytest.fixture(scope="module")
def in_bucket(program, module_scratch, minio, uploaded, tree):
    directory, url = uploaded(tree)
    ckptdb = Ckptdb(program, module_scratch / f"{directory.name}.sqlite", minio.client_environment)
    index(ckptdb, url)
    return ckptdb


def test_a_bucket_gives_the_views_that_a_disk_gives(ckptdb, in_bucket, uploaded, tree):
    directory, url = uploaded(tree)
    index(ckptdb, directory)
    expected, actual = views(ckptdb, directory), views(in_bucket, url)
    assert expected["checkpoints"]
    for view, rows in expected.items():
        assert actual[view] == rows, view


def test_the_index_does_not_hold_the_secret(in_bucket):
    assert in_bucket.db.read_bytes().count(SECRET.encode()) == 0


def test_a_rescan_fetches_nothing(remote, in_bucket, uploaded, tree):
    shutil.copy(in_bucket.db, remote.db)
    assert ", 0 GET" in index(remote, uploaded(tree)[1])


@pytest.mark.slow
def test_excluding_a_run_keeps_its_neighbours(ckptdb, remote, uploaded):
    """The listing jumps over what is excluded. Asked to start in `run1/`, beside `run1-old/`, MinIO ends it early."""
    results = []
    for client, root in zip((ckptdb, remote), uploaded("crowd"), strict=True):
        index(client, root, "--exclude", "run1", "--exclude", "lr=*")
        results.append(views(client, root))
    assert results[0] == results[1]
    assert len(results[0]["checkpoints"]) == 3


REFUSALS = {
    "certificate": ([TINY], {"AWS_CA_BUNDLE": ""}),
    "SignatureDoesNotMatch": ([TINY], {"AWS_SECRET_ACCESS_KEY": "wrong"}),
    "s3:ListBucket": ([TINY, "--anonymous"], {}),
    "no bucket s3://elsewhere": (["s3://elsewhere/run"], {}),
    "no key": ([TINY[:-1]], {}),
}


@pytest.mark.parametrize("reason", REFUSALS)
def test_a_refusal_gives_its_reason(remote, reason):
    arguments, variables = REFUSALS[reason]
    remote.environment |= variables
    assert reason in index(remote, *arguments, code=2)


def test_a_directory_of_certificates_is_trusted_as_the_systems_own_is(remote, minio, scratch):
    shutil.copy(minio.certificate, scratch)
    subprocess.run(["openssl", "rehash", scratch], check=True)
    remote.environment |= {"AWS_CA_BUNDLE": "", "SSL_CERT_DIR": str(scratch)}
    index(remote, TINY)
