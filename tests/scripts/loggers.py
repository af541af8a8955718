"""Writes logs as TensorBoard, wandb, MLflow and custom loops do. tests/system/trackers_test.py uses the real ones.

A row is its Unix time, its step and a dict of values. A file's time is that of its last row.
"""

import json
import os
import sqlite3
import struct
import zlib
from contextlib import closing


def stamp(path, time):
    os.utime(path, (time, time))


def put(path, content, time):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    stamp(path, time)


def varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def field(number, body):
    if isinstance(body, int):
        return varint(number << 3) + varint(body)
    body = body.encode() if isinstance(body, str) else body
    return varint(number << 3 | 2) + varint(len(body)) + body


def crc_of_byte(crc):
    for _ in range(8):
        crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc


CRC32C = [crc_of_byte(byte) for byte in range(256)]


def checked(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc = CRC32C[(crc ^ byte) & 0xFF] ^ crc >> 8
    crc ^= 0xFFFFFFFF
    return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def event(time, step, body):
    data = b"\x09" + struct.pack("<d", time) + field(2, step) + body
    return checked(struct.pack("<Q", len(data))) + checked(data)


def scalar_events(time, step, values):
    summaries = (field(1, field(1, tag) + b"\x15" + struct.pack("<f", value)) for tag, value in values.items())
    return b"".join(event(time, step, field(5, summary)) for summary in summaries)


def events(directory, rows, started, host="node", purge=None):
    data = event(started, 0, field(3, "brain.Event:2"))
    if purge is not None:
        data += event(started, purge, field(7, field(1, 1)))
    data += b"".join(scalar_events(*row) for row in rows)
    put(directory / f"events.out.tfevents.{int(started)}.{host}.1.0", data, rows[-1][0])


def with_keys(rows, key, with_time):
    return [{key: step} | values | ({"time": time} if with_time else {}) for time, step, values in rows]


def table(path, rows, key="step", with_time=False):
    records = with_keys(rows, key, with_time)
    columns = list(dict.fromkeys(name for record in records for name in record))
    lines = [columns, *([record.get(name, "") for name in columns] for record in records)]
    put(path, "".join(",".join(map(str, line)) + "\n" for line in lines), rows[-1][0])


def lines(path, rows, key="step", with_time=False):
    put(path, "".join(json.dumps(record) + "\n" for record in with_keys(rows, key, with_time)), rows[-1][0])


def wandb_items(values):
    return b"".join(field(1, field(1, key) + field(16, json.dumps(value))) for key, value in dict(values).items())


def wandb_blocks(records):
    """A record that does not fit the rest of its block is split into a first, any middle and a last part."""
    data = bytearray(b":W&B\xe1\xbe\0")
    for record in records:
        rest = record
        while rest:
            if -len(data) % 32768 < 7:
                data += bytes(-len(data) % 32768)
            room = 32768 - len(data) % 32768 - 7
            is_first, part, rest = len(rest) == len(record), rest[:room], rest[room:]
            typed = bytes([(2 if rest else 1) if is_first else (3 if rest else 4)]) + part
            data += struct.pack("<IH", zlib.crc32(typed), len(part)) + typed
    return bytes(data)


def wandb(project, run_id, rows, started, config=(), name="", key=None, exit_code=0):
    """With a `key`, the step is logged under it, and wandb counts the calls."""
    run = field(1, run_id) + field(4, wandb_items(config)) + field(8, name) + field(17, field(1, int(started)))
    records = [field(17, run)]
    for count, (time, step, values) in enumerate(rows):
        own = {key: step, "_step": count} if key else {"_step": step}
        records.append(field(2, wandb_items(values | own | {"_timestamp": time})))
    if exit_code is not None:
        records.append(field(18, field(1, exit_code)))
    put(project / f"wandb/offline-run-{int(started)}-{run_id}/run-{run_id}.wandb", wandb_blocks(records), rows[-1][0])


def mlflow_files(project, run_id, rows, started, config=(), name="", status=3):
    run, ended = project / "mlruns/1" / run_id, rows[-1][0]
    meta = {"run_id": run_id, "run_name": name, "status": status, "start_time": int(started * 1000)}
    put(run / "meta.yaml", "".join(f"{key}: {json.dumps(value)}\n" for key, value in meta.items()), ended)
    (run / "params").mkdir(exist_ok=True)
    for key, value in dict(config).items():
        put(run / "params" / key, str(value), started)
    for metric in {name for _, _, values in rows for name in values}:
        text = "".join(
            f"{int(time * 1000)} {values[metric]} {step}\n" for time, step, values in rows if metric in values
        )
        put(run / "metrics" / metric, text, ended)


MLFLOW_TABLES = """
CREATE TABLE IF NOT EXISTS runs (run_uuid, name, status, start_time, end_time, lifecycle_stage);
CREATE TABLE IF NOT EXISTS params (key, value, run_uuid);
CREATE TABLE IF NOT EXISTS metrics (key, value, timestamp, run_uuid, step, is_nan);
"""


def add_mlflow_run(db, run_id, rows, started, config=(), name="", status="FINISHED"):
    db.executescript(MLFLOW_TABLES)
    db.execute("INSERT INTO runs VALUES (?, ?, ?, ?, NULL, 'active')", (run_id, name, status, int(started * 1000)))
    db.executemany("INSERT INTO params VALUES (?, ?, ?)", [(k, str(v), run_id) for k, v in dict(config).items()])
    for time, step, values in rows:
        points = [(key, value, int(time * 1000), run_id, step) for key, value in values.items()]
        db.executemany("INSERT INTO metrics VALUES (?, ?, ?, ?, ?, 0)", points)
    db.commit()


def mlflow_database(project, *run, **more):
    project.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(project / "mlflow.db")) as db:
        db.execute("PRAGMA synchronous = OFF")
        add_mlflow_run(db, *run, **more)
