"""Index checkpoint archives into SQLite, and query them. Each function runs the `ckptdb` program in this package.

A keyword is the program's option of that name: `max_age="2d"` is `--max-age 2d`, True and False turn a flag on and
off, a list repeats the option, an empty list clears it, and None leaves it out.
"""

from __future__ import annotations

import json
import logging
import os
import subprocess
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any, Dict, Iterable, Literal, Mapping, Sequence, Union, overload

if TYPE_CHECKING:
    import sqlite3

    import pandas

__all__ = ["PROGRAM", "Error", "PartialScanWarning", "Row", "connect", "index", "latest", "query", "show"]

PROGRAM = Path(__file__).resolve().parent / "bin" / "ckptdb"

Row = Dict[str, Any]
_Location = Union[str, "os.PathLike[str]"]
_Value = Union[None, int, float, _Location]
_Params = Union[Sequence[_Value], Mapping[str, _Value], None]

_FINDINGS, _PARTIAL = 1, 3
_log = logging.getLogger("ckptdb")


class Error(Exception):
    """The program failed. This has its message, and its exit code as `exit_code`."""

    def __init__(self, message: str, exit_code: int = 2) -> None:
        super().__init__(message)
        self.exit_code = exit_code


class PartialScanWarning(UserWarning):
    """The index was updated, but some storage could not be read."""


def index(*roots: _Location, db: _Location | None = None, **options: Any) -> list[Row]:
    """Crawl directories or buckets, and bring the index up to date. Return a row of `scans` for each."""
    done = _run("index", roots, {**options, "db": db, "format": "json"}, also=_PARTIAL)
    if done.returncode == _PARTIAL:
        warnings.warn(_message(done), PartialScanWarning, stacklevel=2)
    return _rows(done)


@overload
def query(
    sql: str, params: _Params = ..., db: _Location | None = ..., *, dataframe: Literal[False] = ...
) -> list[Row]: ...
@overload
def query(
    sql: str, params: _Params = ..., db: _Location | None = ..., *, dataframe: Literal[True]
) -> pandas.DataFrame: ...
def query(
    sql: str, params: _Params = None, db: _Location | None = None, *, dataframe: bool = False
) -> list[Row] | pandas.DataFrame:
    """Run one read-only statement. `params` is a sequence for `?`, or a mapping for `:name`."""
    bound = None if params is None else json.dumps(params, default=_plain)
    options = {"file": "-", "json_params": bound, "json_infinity": True, "db": db}
    rows = _rows(_run("query", [], {**options, "format": "json"}, stdin=sql))
    if not dataframe:
        return rows
    import io

    import pandas

    if rows:
        return pandas.DataFrame(rows)
    # Only CSV names the columns of an empty result.
    return pandas.read_csv(io.BytesIO(_run("query", [], {**options, "format": "csv"}, stdin=sql).stdout))


def connect(db: _Location | None = None) -> sqlite3.Connection:
    """Open the index read-only. The connection goes on seeing that state of it, even after a later update."""
    import sqlite3

    if sqlite3.sqlite_version_info < (3, 37):
        raise Error(f"this Python has SQLite {sqlite3.sqlite_version}, and the views need 3.37. Use ckptdb.query()")
    file = query("SELECT file FROM pragma_database_list WHERE name = 'main'", db=db)[0]["file"]
    if not file:
        raise Error("an earlier release wrote the index. Update it once with ckptdb.index(), or use ckptdb.query()")
    return sqlite3.connect(f"{Path(file).as_uri()}?mode=ro", uri=True)


def show(path: _Location, **options: Any) -> list[Row]:
    """Return a row for each tensor of a checkpoint, and log its problems. It needs no index."""
    done = _run("show", [path], {**options, "format": "json"})
    _log_remarks(done)
    return _rows(done)


def latest(path: _Location, **options: Any) -> str | None:
    """Return the checkpoint to resume from, or None if there is no good one. It needs no index.

    What it passes over is logged. If some of the run cannot be read, this raises Error, since a newer
    checkpoint may be there.
    """
    done = _run("latest", [path], options, also=_FINDINGS)
    _log_remarks(done)
    return None if done.returncode == _FINDINGS else os.fsdecode(done.stdout[:-1])


def _is_collection(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, (str, bytes, bytearray))


def _plain(value: Any) -> Any:
    """Turn a path, a collection or one of NumPy's numbers into what JSON can hold."""
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if _is_collection(value):
        return dict(value) if isinstance(value, Mapping) else list(value)
    raise TypeError(f"a parameter must be a number, a string, a path or None, and not {type(value).__name__}")


def _flags(options: Mapping[str, Any]) -> list[str]:
    flags = []
    for keyword, given in options.items():
        name = keyword.replace("_", "-")
        for value in (list(given) or [""]) if _is_collection(given) else [given]:
            if isinstance(value, bool):
                flags.append(f"--{name}={str(value).lower()}")
            elif value is not None:
                is_path = name in ("db", "config") or isinstance(value, os.PathLike)
                flags.append(f"--{name}={_path(value) if is_path else value}")
    return flags


def _path(location: _Location) -> str:
    """Expand `~` as a shell would. Otherwise latest("~/run") would find nothing, and a job would start afresh."""
    return os.path.expanduser(os.fsdecode(location))


def _run(
    command: str, operands: Sequence[_Location], options: Mapping[str, Any], stdin: str = "", also: int = 0
) -> subprocess.CompletedProcess[bytes]:
    """Raise Error unless the exit code is 0 or `also`."""
    words = [str(PROGRAM), command, *_flags(options), *(["--", *map(_path, operands)] if operands else [])]
    try:
        done = subprocess.run(words, input=stdin.encode(), capture_output=True, check=False)
    except OSError as error:
        raise Error(f"cannot run ckptdb {command}: {error.strerror}") from error
    if done.returncode not in (0, also):
        raise Error(_message(done), done.returncode)
    return done


def _log_remarks(done: subprocess.CompletedProcess[bytes]) -> None:
    for line in done.stderr.decode(errors="replace").splitlines():
        _log.warning("%s", line)


def _message(done: subprocess.CompletedProcess[bytes]) -> str:
    message = done.stderr.decode(errors="replace").strip()
    return message.replace("ckptdb: ", "", 1) or f"ckptdb ended with exit code {done.returncode}"


def _rows(done: subprocess.CompletedProcess[bytes]) -> list[Row]:
    rows: list[Row] = json.loads(done.stdout or "[]")
    return rows
