"""Timing of whole commands."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]


@dataclass
class Cost:
    seconds: float
    peak_mib: float
    cpu_seconds: float
    serial_share: float  # The first thread's part of the CPU time. In a scan, that thread is the writer.


def cost_of(command: Command, directory: Path | None = None, codes: Sequence[int] = (0,)) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen(command, cwd=directory, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    seconds = time.perf_counter() - start
    first_thread_ns = int(Path(f"/proc/{process.pid}/schedstat").read_text().split()[0])
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in codes:
        raise SystemExit(f"failed: {command}")
    cpu_seconds = usage.ru_utime + usage.ru_stime
    return Cost(seconds, usage.ru_maxrss / 1024, cpu_seconds, first_thread_ns / 1e9 / cpu_seconds)


def can_import(python: str, module: str) -> bool:
    return subprocess.run([python, "-c", f"import {module}"], capture_output=True, check=False).returncode == 0


def in_turns(contenders: dict[str, Callable[[], Cost]], rounds: int) -> dict[str, Cost]:
    """Medians. Taking turns spreads the machine's moods over all; the first round only warms the cache."""
    samples = [{name: run() for name, run in contenders.items()} for _ in range(rounds + 1)][1:]
    return {
        name: Cost(
            statistics.median(sample[name].seconds for sample in samples),
            statistics.median(sample[name].peak_mib for sample in samples),
            statistics.median(sample[name].cpu_seconds for sample in samples),
            statistics.median(sample[name].serial_share for sample in samples),
        )
        for name in contenders
    }


def first_index(program: Path, root: Path, index: Path) -> Cost:
    index.unlink(missing_ok=True)
    return rescan(program, root, index)


def rescan(program: Path, root: Path, index: Path) -> Cost:
    return cost_of([program, "index", root, "--db", index, "--quiet"])


def print_serial_share(program: Path, root: Path, index: Path, first: Cost) -> None:
    """Says what more cores cannot shorten in a first index, which costs `first`."""
    line = f"The writer takes {first.serial_share:.1%} of a first index's CPU time"
    if (preload := program.resolve().parent / "bench/liblock_time.so").exists():
        index.unlink(missing_ok=True)
        command: Command = [program, "index", root, "--db", index, "--quiet"]
        held = subprocess.check_output(command, stderr=subprocess.STDOUT, env=os.environ | {"LD_PRELOAD": str(preload)})
        line += f", and the busiest lock is held for {float(held) / first.cpu_seconds:.2%} of it"
    print(f"{line}. So the speed stops growing at about {1 / first.serial_share:.0f} cores.\n")


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    for cells in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(cells) + " |")
    print(flush=True)
