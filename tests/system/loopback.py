"""Starts a server on loopback for the length of a test, and fetches from it."""

import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager

PATIENCE_SECONDS = 90
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def fetch(port, path):
    with DIRECT.open(f"http://127.0.0.1:{port}{path}", timeout=PATIENCE_SECONDS) as response:
        return response.read().decode()


def eventually(condition, what):
    """A server may refuse connections while it starts or reloads."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        try:
            if condition():
                return
        except OSError:
            pass
        time.sleep(0.1)
    raise AssertionError(f"gave up waiting for {what}")


@contextmanager
def serving(command, port, **options):
    server = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options)
    try:
        eventually(lambda: server.poll() is not None or fetch(port, "/"), command[0])
        assert server.poll() is None, f"{command} has exited"
        yield
    finally:
        server.terminate()
        server.wait()
