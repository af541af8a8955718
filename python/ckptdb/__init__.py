"""Index checkpoint archives into SQLite, and query them. Each function runs the `ckptdb` program.

A keyword is the program's option of that name: `max_age="2d"` is `--max-age 2d`, True and False turn a flag on and
off, a list repeats the option, an empty list clears it, and None leaves it out.

Rows are a list of dicts, or with `dataframe=True` a pandas DataFrame.
An answer that is only partial gives a PartialScanWarning.
"""

from __future__ import annotations

import contextlib
import csv
import io
import json
import logging
import os
import subprocess
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Dict, Iterable, Literal, Mapping, Protocol, Sequence, Union, overload

if TYPE_CHECKING:
    import sqlite3

    import pandas

__all__ = [
    "PROGRAM",
    "Error",
    "PartialScanWarning",
    "Row",
    "check",
    "compare",
    "connect",
    "diff",
    "du",
    "explain",
    "find",
    "index",
    "latest",
    "ls",
    "query",
    "reclaim",
    "show",
]

Row = Dict[str, Any]
_Location = Union[str, "os.PathLike[str]"]
_Value = Union[None, int, float, _Location]
_Params = Union[Sequence[_Value], Mapping[str, _Value], None]

_FINDINGS, _PARTIAL = 1, 3
_PATH_OPTIONS = ("config", "db", "like", "near", "plan", "policy", "same-weights")
_IN_WHEEL = Path(__file__).resolve().parent / "bin" / "ckptdb"
_log = logging.getLogger("ckptdb")


def _find_program() -> Path:
    if not _IN_WHEEL.exists():
        for directory in os.get_exec_path():
            file = Path(directory, "ckptdb")
            # A script may be the wheel's own command, or a shim for it, which may only lead back to this package.
            with contextlib.suppress(OSError):
                if file.is_file() and os.access(file, os.X_OK):
                    with file.open("rb") as start:
                        if start.read(4) == b"\x7fELF":
                            return file.absolute()
    return _IN_WHEEL


PROGRAM = _find_program()


class Error(Exception):
    """The program failed. This has its message, and its exit code as `exit_code`."""

    def __init__(self, message: str, exit_code: int = 2) -> None:
        super().__init__(message)
        self.exit_code = exit_code


class PartialScanWarning(UserWarning):
    """The command was done only in part: some storage could not be read, or not everything could be compared."""


class _Command(Protocol):
    """A function whose rows are a list or a DataFrame, as `dataframe` says."""

    @overload
    def __call__(self, *paths: _Location | None, dataframe: Literal[False] = ..., **options: Any) -> list[Row]: ...
    @overload
    def __call__(self, *paths: _Location | None, dataframe: Literal[True], **options: Any) -> pandas.DataFrame: ...
    @overload
    def __call__(self, *paths: _Location | None, dataframe: bool, **options: Any) -> list[Row] | pandas.DataFrame: ...


def _command(function: Callable[..., Any]) -> _Command:
    """Give a function the overloads of _Command. Only type checkers see a difference."""
    return function


@_command
def index(*roots: _Location, db: _Location | None = None, dataframe: bool = False, **options: Any) -> Any:
    """Crawl directories or buckets, and bring the index up to date. Return a row of `scans` for each."""
    frame = _data_frame() if dataframe else None
    done = _run("index", roots, {**options, "db": db, "format": "json"}, also=[_PARTIAL])
    if done.returncode == _PARTIAL:
        warnings.warn(_message(done), PartialScanWarning, stacklevel=2)
    return frame(_rows(done)) if frame else _rows(done)


@_command
def ls(path: _Location | None = None, *, dataframe: bool = False, **options: Any) -> Any:
    """Return the runs in the index, or a run's checkpoints with their metrics."""
    return _answer("ls", _optional(path), options, dataframe)


@_command
def du(path: _Location | None = None, *, dataframe: bool = False, **options: Any) -> Any:
    """Return what takes the space, largest first."""
    return _answer("du", _optional(path), options, dataframe)


@_command
def find(path: _Location | None = None, *, dataframe: bool = False, **options: Any) -> Any:
    """Return the checkpoints that have a given tensor, or the shapes or weights of another."""
    return _answer("find", _optional(path), options, dataframe)


@_command
def check(path: _Location | None = None, *, dataframe: bool = False, **options: Any) -> Any:
    """Return the findings: what is damaged, unreadable or abandoned."""
    return _answer("check", _optional(path), options, dataframe)


@_command
def compare(*paths: _Location, dataframe: bool = False, **options: Any) -> Any:
    """Return a row for each experiment, with the settings that differ and the checkpoint to load."""
    return _answer("compare", paths, options, dataframe)


@_command
def reclaim(path: _Location | None = None, *, dataframe: bool = False, **options: Any) -> Any:
    """Return what could be deleted, and log what is held back. It deletes nothing."""
    # A quiet program prints no rows beside a plan, which would read as an empty plan.
    quiet = bool(options.get("quiet")) and options.get("plan") is None
    return _answer("reclaim", _optional(path), {**options, "quiet": quiet, "print0": False}, dataframe)


@_command
def show(path: _Location, *, dataframe: bool = False, **options: Any) -> Any:
    """Return a row for each tensor of a checkpoint, and log its problems. It needs no index."""
    return _answer("show", [path], options, dataframe)


@_command
def explain(path: _Location, *, dataframe: bool = False, **options: Any) -> Any:
    """Return what ckptdb takes a path for, with the evidence for each fact. It needs no index."""
    return _answer("explain", [path], options, dataframe)


@_command
def diff(a: _Location, b: _Location, *, dataframe: bool = False, **options: Any) -> Any:
    """Return the differences between two checkpoints, runs or archives. It needs no index.

    No rows prove a copy only with `values=True`, and only if there is no PartialScanWarning.
    """
    return _answer("diff", [a, b], options, dataframe)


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
    return _data_frame()(rows, columns=None if rows else _columns("query", [], options, stdin=sql))


def connect(db: _Location | None = None) -> sqlite3.Connection:
    """Open the index read-only. The connection goes on seeing that state of it, even after a later update."""
    import sqlite3

    if sqlite3.sqlite_version_info < (3, 37):
        raise Error(f"this Python has SQLite {sqlite3.sqlite_version}, and the views need 3.37. Use ckptdb.query()")
    file = query("SELECT file FROM pragma_database_list WHERE name = 'main'", db=db)[0]["file"]
    if not file:
        raise Error("an earlier release wrote the index. Update it once with ckptdb.index(), or use ckptdb.query()")
    return sqlite3.connect(f"{Path(file).as_uri()}?mode=ro", uri=True)


def latest(path: _Location, **options: Any) -> str | None:
    """Return the checkpoint to resume from, or None if there is no good one. It needs no index.

    What it passes over is logged. If some of the run cannot be read, this raises Error, since a newer
    checkpoint may be there.
    """
    done = _run("latest", [path], options, also=[_FINDINGS])
    _log_remarks(done)
    return None if done.returncode == _FINDINGS else os.fsdecode(done.stdout[:-1])


def _answer(command: str, operands: Sequence[_Location], options: Mapping[str, Any], dataframe: bool) -> Any:
    # A missing pandas must show before the work is done.
    frame = _data_frame() if dataframe else None
    done = _run(command, operands, {**options, "format": "json"}, also=[_FINDINGS, _PARTIAL])
    _log_remarks(done)
    if done.returncode == _PARTIAL:
        warnings.warn(_message(done), PartialScanWarning, stacklevel=3)
    rows = _rows(done)
    return frame(rows, columns=None if rows else _columns(command, operands, options)) if frame else rows


def _data_frame() -> Callable[..., pandas.DataFrame]:
    import pandas

    frame: Callable[..., pandas.DataFrame] = pandas.DataFrame
    return frame


def _columns(command: str, operands: Sequence[_Location], options: Mapping[str, Any], stdin: str = "") -> list[str]:
    """Only CSV names the columns of an empty result, so ask again, without the options that read or write much."""
    without: dict[str, dict[str, Any]] = {
        "check": {"deep": False, "cold": None, "jobs": None},
        "diff": {"values": False},
        "reclaim": {"plan": None},
    }
    changes = without.get(command, {})
    done = _run(command, operands, {**options, **changes, "format": "csv"}, stdin, also=[_FINDINGS, _PARTIAL])
    columns: list[str] = next(csv.reader(io.StringIO(done.stdout.decode())), [])
    # These two columns come only with --values, which was left out.
    if command == "diff" and options.get("values"):
        place = columns.index("transposed") + 1
        columns[place:place] = ["rms_change", "relative_change"]
    return columns


def _optional(path: _Location | None) -> list[_Location]:
    return [] if path is None else [path]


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
                is_path = name in _PATH_OPTIONS or isinstance(value, os.PathLike)
                flags.append(f"--{name}={_path(value) if is_path else value}")
    return flags


def _path(location: _Location) -> str:
    """Expand `~` as a shell would. Otherwise latest("~/run") would find nothing, and a job would start afresh."""
    return os.path.expanduser(os.fsdecode(location))


def _run(
    command: str, operands: Sequence[_Location], options: Mapping[str, Any], stdin: str = "", also: Sequence[int] = ()
) -> subprocess.CompletedProcess[bytes]:
    """Raise Error unless the exit code is 0 or in `also`."""
    words = [str(PROGRAM), command, *_flags(options), *(["--", *map(_path, operands)] if operands else [])]
    try:
        done = subprocess.run(words, input=stdin.encode(), capture_output=True, check=False)
    except OSError as error:
        raise Error(_why_not_run(PROGRAM, error)) from error
    if done.returncode not in (0, *also):
        raise Error(_message(done), done.returncode)
    return done


def _why_not_run(program: _Location, error: OSError) -> str:
    if PROGRAM == _IN_WHEEL and not PROGRAM.exists():
        return (
            "found no ckptdb program in this package, and no compiled one on PATH. "
            "Install the wheel, or add the program's directory to PATH"
        )
    return f"cannot run {program}: {error.strerror}"


def _log_remarks(done: subprocess.CompletedProcess[bytes]) -> None:
    for line in done.stderr.decode(errors="replace").splitlines():
        _log.warning("%s", line)


def _message(done: subprocess.CompletedProcess[bytes]) -> str:
    message = done.stderr.decode(errors="replace").strip()
    return message.replace("ckptdb: ", "", 1) or f"ckptdb ended with exit code {done.returncode}"


def _rows(done: subprocess.CompletedProcess[bytes]) -> list[Row]:
    rows: list[Row] = json.loads(done.stdout or "[]")
    return rows
