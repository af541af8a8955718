"""The shipped unit leaves ckptdb a temporary directory that it may write to, which a large bucket needs."""

from pathlib import Path

lines = (Path(__file__).resolve().parents[2] / "tools/deploy/ckptdb.service").read_text().splitlines()
settings = [line.split("=", 1) for line in lines if "=" in line and not line.startswith("#")]
variables = dict(value.split("=", 1) for name, value in settings if name == "Environment")
writable = {f"%C/{value}" for name, value in settings if name == "CacheDirectory"}

assert variables["TMPDIR"] in writable
