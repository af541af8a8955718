#!/usr/bin/env python3
"""Usage: minio_test.py CKPTDB [--quick] [DIRECTORY...]

Uploads the fixtures, and any directories given, to a real MinIO on loopback, and expects each to give the same views
there as on disk. Needs `minio` and `openssl` on PATH. With --quick, it uploads only the small cases.
"""

import contextlib
import datetime
import hashlib
import hmac
import http.client
import os
import shutil
import socket
import sqlite3
import ssl
import subprocess
import sys
import tempfile
import time
import urllib.parse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"
KEY_ID, SECRET, REGION, BUCKET = "tester", "minio-test-secret", "eu-north-1", "archive"

# What only a file system has, what only a bucket has, and what belongs to one index file.
UNSHARED = {"owner", "disk_bytes", "storage_class", "checkpoint_id", "item_id", "tree_id", "scan_id"}
UNSHARED |= {"first_seen_at", "scanned_at", "succeeded_at", "started_at", "seconds"}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Minio:
    """A server with a certificate of its own making, in a region that no client would guess."""

    def __init__(self, directory):
        self.directory = directory
        self.host = f"127.0.0.1:{free_port()}"
        self.certificate = directory / "certs" / "public.crt"
        self.certificate.parent.mkdir(parents=True)
        make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=minio-test"
        make += " -addext subjectAltName=IP:127.0.0.1 -keyout private.key -out public.crt"
        subprocess.run(make.split(), cwd=self.certificate.parent, check=True, capture_output=True)
        self.trust = ssl.create_default_context(cafile=self.certificate)

    @contextlib.contextmanager
    def running(self):
        settings = {"ROOT_USER": KEY_ID, "ROOT_PASSWORD": SECRET, "SITE_REGION": REGION}
        settings |= {"UPDATE": "off", "BROWSER": "off", "CALLHOME_ENABLE": "off", "DRIVE_SYNC": "off"}
        environment = {f"MINIO_{name}": value for name, value in settings.items()}
        environment |= {"PATH": os.environ["PATH"], "HOME": str(self.directory)}
        command = ["minio", "server", "data", "--certs-dir", "certs", "--address", self.host]
        command += ["--console-address", f"127.0.0.1:{free_port()}"]
        with open(self.directory / "log", "w") as log:
            server = subprocess.Popen(command, cwd=self.directory, env=environment, stdout=log, stderr=log)
        try:
            self.make_bucket(server)
            yield
        finally:
            server.kill()
            server.wait()

    def make_bucket(self, server):
        deadline = time.monotonic() + 120
        while server.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError), self.connect() as connection:
                self.put(connection, f"/{BUCKET}")
                return
            time.sleep(0.1)
        raise SystemExit("MinIO did not start:\n" + (self.directory / "log").read_text())

    def connect(self):
        return contextlib.closing(http.client.HTTPSConnection(self.host, context=self.trust, timeout=120))

    def put(self, connection, path, body=b"", modified=None):
        path = urllib.parse.quote(path)
        now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        headers = {"host": self.host, "x-amz-content-sha256": "UNSIGNED-PAYLOAD", "x-amz-date": now}
        names = ";".join(headers)
        lines = ["PUT", path, "", *(f"{name}:{value}" for name, value in headers.items()), "", names]
        request_hash = hashlib.sha256("\n".join([*lines, "UNSIGNED-PAYLOAD"]).encode()).hexdigest()
        scope = f"{now[:8]}/{REGION}/s3/aws4_request"
        signature = f"AWS4{SECRET}".encode()
        for step in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{request_hash}"]:
            signature = hmac.digest(signature, step.encode(), "sha256")
        headers["authorization"] = (
            f"AWS4-HMAC-SHA256 Credential={KEY_ID}/{scope}, SignedHeaders={names}, Signature={signature.hex()}"
        )
        if modified is not None:
            headers["x-minio-source-mtime"] = datetime.datetime.fromtimestamp(modified, datetime.UTC).isoformat()
        connection.request("PUT", path, body, headers)
        response = connection.getresponse()
        answer = response.read()
        if response.status != 200:
            raise OSError(f"PUT {path}: {response.status} {answer!r}")

    def upload(self, directory, prefix):
        def send(paths):
            with self.connect() as connection:
                for path in paths:
                    key = f"/{BUCKET}/{prefix}/{path.relative_to(directory)}"
                    if path.is_file():
                        self.put(connection, key, path.read_bytes(), path.stat().st_mtime)
                    elif not any(path.iterdir()):
                        self.put(connection, key + "/")

        paths = list(directory.rglob("*"))
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(send, [paths[start::4] for start in range(4)]))


def make_like_a_bucket(directory):
    """A bucket has no symlinks, and no fine times."""
    for path in list(directory.rglob("*")):
        if path.is_symlink():
            path.unlink()
        else:
            os.utime(path, (int(path.stat().st_mtime),) * 2)


def make_crowd(directory):
    """Enough pages for the listing to be split, under names that need escaping or that sit beside a cut."""
    for run in ["lr=1e-3 b+c", "run1", "run1-old", "run10", "100% é&<x>"]:
        for step in range(20):
            (directory / run / f"logs_{step}").mkdir(parents=True)
            for shard in range(50):
                (directory / run / f"logs_{step}" / str(shard)).write_text("x" * shard)
        shutil.copytree(directory.parent / "cases" / "tiny" / "1", directory / run / "1")


def views(database, root):
    found = {}
    with contextlib.closing(sqlite3.connect(database)) as connection:
        for (view,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'view'").fetchall():
            cursor = connection.execute(f'SELECT * FROM "{view}"')
            names = [column[0] for column in cursor.description]
            rows = (
                {name: value for name, value in zip(names, row, strict=True) if name not in UNSHARED} for row in cursor
            )
            found[view] = sorted(repr(row).replace(root, "ROOT") for row in rows)
    return found


class Ckptdb:
    def __init__(self, program, minio, home):
        self.program = program
        self.environment = {"HOME": str(home), "AWS_EC2_METADATA_DISABLED": "true"}
        self.environment |= {"AWS_ENDPOINT_URL": f"https://{minio.host}", "AWS_CA_BUNDLE": str(minio.certificate)}
        self.environment |= {"AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET}

    def index(self, database, *arguments, status=0, **variables):
        command = [self.program, "index", "--db", database, *arguments]
        result = subprocess.run(command, env=self.environment | variables, capture_output=True, text=True, check=False)
        output = result.stdout + result.stderr
        assert result.returncode == status, f"{command} exited with {result.returncode}:\n{output}"
        assert SECRET not in output
        return output


def compare(ckptdb, minio, directory):
    url = f"s3://{BUCKET}/{directory.name}"
    on_disk, in_bucket = (directory.with_name(f"{directory.name}-{where}.sqlite") for where in ("disk", "bucket"))
    make_like_a_bucket(directory)
    minio.upload(directory, directory.name)
    ckptdb.index(on_disk, directory)
    ckptdb.index(in_bucket, url)
    expected, actual = views(on_disk, str(directory)), views(in_bucket, url)
    assert expected["checkpoints"], f"{directory.name} holds no checkpoint"
    for view, rows in expected.items():
        differences = sorted(set(rows) ^ set(actual[view]))
        assert rows == actual[view], f"{view} differs for {directory.name}:\n" + "\n".join(differences[:10])
    assert SECRET.encode() not in in_bucket.read_bytes()
    rescan = ckptdb.index(in_bucket, url)
    assert ", 0 GET" in rescan, rescan
    print(f"{directory.name}: {len(expected['checkpoints'])} checkpoints, {len(expected)} views alike")


def check_exclusion(ckptdb, directory):
    """The listing jumps over what is excluded. Asked to start in `run1/`, beside `run1-old/`, MinIO ends it early."""
    results = []
    for number, root in enumerate([str(directory), f"s3://{BUCKET}/{directory.name}"]):
        database = directory.with_name(f"excluding-{number}.sqlite")
        ckptdb.index(database, root, "--exclude", "run1", "--exclude", "lr=*")
        results.append(views(database, root))
    assert results[0] == results[1]
    assert len(results[0]["checkpoints"]) == 3


def check_refusals(ckptdb, minio, database):
    url = f"s3://{BUCKET}/cases/tiny"
    assert "certificate" in ckptdb.index(database, url, status=2, AWS_CA_BUNDLE="")
    assert "SignatureDoesNotMatch" in ckptdb.index(database, url, status=2, AWS_SECRET_ACCESS_KEY="wrong")
    assert "s3:ListBucket" in ckptdb.index(database, url, "--anonymous", status=2)
    assert "no bucket s3://elsewhere" in ckptdb.index(database, "s3://elsewhere/run", status=2)
    assert "no key" in ckptdb.index(database, url[:-1], status=2)

    # A directory of certificates is how the system's own are read.
    trusted = database.parent / "trusted"
    trusted.mkdir()
    shutil.copy(minio.certificate, trusted)
    subprocess.run(["openssl", "rehash", trusted], check=True)
    ckptdb.index(database, url, AWS_CA_BUNDLE="", SSL_CERT_DIR=str(trusted))


def main(program, *words):
    is_quick, extras = "--quick" in words, [word for word in words if word != "--quick"]
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary).resolve()
        for name in ("cases", "lab"):
            (work / name).mkdir()
            subprocess.run(["tar", "-xf", FIXTURES / f"{name}.tar.zst", "-C", work / name], check=True)
        names = ["cases"] if is_quick else ["cases", "lab", "crowd"]
        if not is_quick:
            make_crowd(work / "crowd")
        for extra in extras:
            names.append(f"{len(names)}-{Path(extra).name}")
            shutil.copytree(extra, work / names[-1], symlinks=True)

        minio = Minio(work / "minio")
        ckptdb = Ckptdb(Path(program).resolve(), minio, work)
        with minio.running():
            for name in names:
                compare(ckptdb, minio, work / name)
            if not is_quick:
                check_exclusion(ckptdb, work / "crowd")
            check_refusals(ckptdb, minio, work / "refusals.sqlite")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        raise SystemExit(__doc__)
    main(*sys.argv[1:])
