#!/usr/bin/env python3
"""Times a first index of a bucket that is slow to answer, at the default concurrency and with --jobs 1.

The bucket is a stand-in for S3 on loopback, which waits before each response.
"""

import argparse
import bisect
import statistics
import subprocess
import tempfile
import threading
import time
import urllib.parse
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PAGE_KEYS = 1000
STEPS_PER_RUN = 10


class Bucket(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, objects: dict[str, bytes], delay_seconds: float) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.objects = objects
        self.keys = sorted(objects)
        self.delay_seconds = delay_seconds
        self.requests: list[str] = []

    def page(self, query: dict[str, str]) -> str:
        prefix = query.get("prefix", "")
        first = query.get("continuation-token", query.get("start-after", "") + "\0")
        at = bisect.bisect_left(self.keys, max(first, prefix))
        rows: list[str] = []
        while at < len(self.keys) and (key := self.keys[at]).startswith(prefix):
            if len(rows) == int(query.get("max-keys", PAGE_KEYS)):
                rows.append(f"<IsTruncated>true</IsTruncated><NextContinuationToken>{key}</NextContinuationToken>")
                return "".join(rows)
            slash = key.find("/", len(prefix)) if "delimiter" in query else -1
            if slash >= 0:
                rows.append(f"<CommonPrefixes><Prefix>{key[: slash + 1]}</Prefix></CommonPrefixes>")
                at = bisect.bisect_left(self.keys, key[:slash] + "0")
            else:
                size = len(self.objects[key])
                rows.append(f'<Contents><Key>{key}</Key><Size>{size}</Size><ETag>"{at}"</ETag></Contents>')
                at += 1
        return "".join(rows) + "<IsTruncated>false</IsTruncated>"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1
    server: Bucket

    def do_GET(self) -> None:
        time.sleep(self.server.delay_seconds)
        url = urllib.parse.urlsplit(self.path)
        self.server.requests.append("list" if url.query else "get")
        if url.query:
            page = self.server.page(dict(urllib.parse.parse_qsl(url.query)))
            body = f"<ListBucketResult>{page}</ListBucketResult>".encode()
            self.send_response_only(200)
        else:
            content = self.server.objects[urllib.parse.unquote(url.path).removeprefix("/bench/")]
            first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
            body = content[first : last + 1]
            self.send_response_only(206)
            self.send_header("Content-Range", f"bytes {first}-{last}/{len(content)}")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def make_objects(work: Path, checkpoints: int) -> dict[str, bytes]:
    """Runs of ten steps, which take the templates in turn."""
    subprocess.run(["tar", "-xf", Path(__file__).with_name("templates.tar.zst"), "-C", work], check=True)
    templates = [
        {str(file.relative_to(step)): file.read_bytes() for file in step.rglob("*") if file.is_file()}
        for step in sorted(work.glob("*/1"))
    ]
    objects = {}
    for number in range(checkpoints):
        run, step = divmod(number, STEPS_PER_RUN)
        for name, content in templates[run % len(templates)].items():
            objects[f"runs/run_{run}/{step * 100}/{name}"] = content
    return objects


def environment_for(bucket: Bucket, home: Path) -> dict[str, str]:
    keys = {"AWS_ACCESS_KEY_ID": "bench", "AWS_SECRET_ACCESS_KEY": "bench", "AWS_EC2_METADATA_DISABLED": "true"}
    return keys | {"HOME": str(home), "AWS_ENDPOINT_URL": f"http://127.0.0.1:{bucket.server_port}"}


def time_index(program: Path, bucket: Bucket, database: Path, label: str, *options: str) -> float:
    environment = environment_for(bucket, database.parent)
    command = [str(program), "index", "s3://bench/runs", "--db", str(database), "--quiet", *options]
    bucket.requests.clear()
    start = time.perf_counter()
    subprocess.run(command, env=environment, check=True, stdout=subprocess.DEVNULL)
    seconds = time.perf_counter() - start
    counts = Counter(bucket.requests)
    print(f"{label:24} {seconds:7.2f} s {counts['list']:6} lists {counts['get']:7} GETs", flush=True)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ckptdb", type=Path)
    parser.add_argument("--checkpoints", type=int, default=200)
    parser.add_argument("--delay-ms", type=float, default=30)
    parser.add_argument("--repeats", type=int, default=5, help="of the run at the default concurrency")
    parser.add_argument("--no-serial", action="store_true", help="leave out --jobs 1")
    arguments = parser.parse_args()
    program = arguments.ckptdb.resolve()

    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        bucket = Bucket(make_objects(work, arguments.checkpoints), arguments.delay_ms / 1000)
        threading.Thread(target=bucket.serve_forever, daemon=True).start()
        print(f"{arguments.checkpoints} checkpoints, {len(bucket.keys)} objects, {arguments.delay_ms:g} ms a request")
        times = [time_index(program, bucket, work / f"{n}.sqlite", "first index") for n in range(arguments.repeats)]
        time_index(program, bucket, work / "0.sqlite", "unchanged rescan")
        if not arguments.no_serial:
            serial = time_index(program, bucket, work / "serial.sqlite", "first index, --jobs 1", "--jobs", "1")
            print(f"The median first index is {serial / statistics.median(times):.1f} times as fast as --jobs 1")


if __name__ == "__main__":
    main()
