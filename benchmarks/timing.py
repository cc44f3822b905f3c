"""Timing commands turn by turn, for a table of medians and peak memory."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from nextgram.runtime.errors import UserError, note

CHECKOUT = Path(__file__).resolve().parent.parent
RUNS = int(os.environ.get("BENCH_RUNS") or 5)


class Timing(NamedTuple):
    seconds: float
    peak: int  # bytes
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.peak / 1e9:.2f} GB"


def run(command: str, folder: Path) -> Timing:
    """Run a shell command with this checkout's code, compiled once as an installed one is."""
    environment = os.environ | {"PYTHONPATH": str(CHECKOUT), "PYTHONDONTWRITEBYTECODE": ""}
    with (folder / "out.log").open("w+") as out, (folder / "error.log").open("w") as error:
        start = time.perf_counter()
        process = subprocess.Popen(
            f"exec {command}", shell=True, cwd=folder, env=environment, stdout=out, stderr=error
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - start, status
        if status:
            raise UserError(f"`{command}` failed.", f"See {error.name}.")
        out.seek(0)
        return Timing(
            seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), out.read()
        )


def race(folder: Path, commands: Sequence[str], own_clock: bool = False) -> list[Timing]:
    """`own_clock` takes the seconds that a workload prints, which leave its imports out."""
    note(f"Timing {' beside '.join(commands)}")
    rounds = [[run(command, folder) for command in commands] for _ in range(RUNS)]
    return [
        Timing(
            median(float(each.output) if own_clock else each.seconds for each in runs),
            max(each.peak for each in runs),
            runs[-1].output,
        )
        for runs in zip(*rounds, strict=True)
    ]


def row(work: str, peer: str, ours: Timing, theirs: Timing | None = None) -> str:
    if theirs is None:
        return f"| {work} | {ours} | {peer}: not installed | |"
    return f"| {work} | {ours} | {peer}: {theirs} | {theirs.seconds / ours.seconds:.1f}x |"


def stage(name: str) -> str:
    return f"python -m stages.{name} text"


def workload(name: str) -> str:
    return f"python -m benchmarks.workloads {name}"


def print_table(rows: Sequence[str]) -> None:
    print("| Work | nextgram | Peer | Speed-up |", "|---|---|---|---|", *rows, sep="\n")
