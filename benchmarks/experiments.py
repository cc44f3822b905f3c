"""`make bench-experiments`: how long a sweep, an experiment and `compare` take, beside 0.3.0.

Both run their own default params on both books, turn by turn, in clones of this repository. Only
the training before that is cut short, since no timed experiment repeats it. Processor time is given
beside the clock's, because other work on the machine moves it less.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.texts import BENCH
from nextgram.runtime.errors import UserError, explain_uncaught_errors, note
from nextgram.storage.disk import write_text
from nextgram.storage.settings import editing_yaml

REVISIONS = {"now": "HEAD", "then": "661a13c"}
STEPS = 20
SWEEP = ("ngram.n=2,4", "windows.stride=8,48", "generate.temperature=0.4,1.2")
TEMPERATURES = (0.5, 0.6, 0.7)  # each round takes another, or DVC's run cache would answer it
NEXTGRAM = (sys.executable, "-m", "nextgram")
# Release 0.3.0 did not install ruamel's C parser, so a module in this folder hides it there.
WITHOUT_C_PARSER = BENCH / "without-c-parser"


class Seconds(NamedTuple):
    """How long a command took."""

    clock: float
    processor: float


def _run(root: Path, *command: str) -> Seconds:
    """Run a command in a clone, with that clone's code."""
    path = str(WITHOUT_C_PARSER.resolve()) if root.name.endswith("then") else ""
    environment = os.environ | {"PYTHONPATH": path, "PYTHONDONTWRITEBYTECODE": ""}
    start = os.times()
    with (log := BENCH / "experiments.log").open("w") as out:
        done = subprocess.run(command, cwd=root, env=environment, stdout=out, stderr=out)
    if done.returncode:
        raise UserError(f"`{' '.join(command)}` failed in {root}.", f"See {log}.")
    _, _, user, system, clock = (now - then for now, then in zip(os.times(), start, strict=True))
    return Seconds(clock, user + system)


def _clone(name: str, rev: str) -> Path:
    shutil.rmtree(root := BENCH / f"experiments-{name}", ignore_errors=True)
    author = ["--config=user.name=bench", "--config=user.email=bench@localhost"]
    _run(Path(), "git", "clone", *author, ".", str(root))
    _run(root, "git", "checkout", "-B", "bench", rev)
    (root / "dvc.lock").unlink()
    return root


def _build(root: Path, networks: list[str]) -> None:
    note(f"Running the pipeline in {root}, with networks: {networks}")
    with editing_yaml(root / "params.yaml") as params:
        params["networks"] = networks
        for network in networks:
            params[network]["steps"] = STEPS
    _run(root, "dvc", "repro")
    _run(root, "git", "add", "--all")
    _run(root, "git", "commit", "--message", "Run the pipeline")


def _print_row(title: str, rounds: list[list[Seconds]]) -> None:
    """Each round has a time for today's code and one for the release's."""
    cells = []
    for kind in range(len(Seconds._fields)):
        now, then = (median(each[kind] for each in times) for times in zip(*rounds, strict=True))
        cells += [f"{now:.1f} s", f"{then:.1f} s", f"{now / then:.2f}"]
    print(f"| {title} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    explain_uncaught_errors()
    write_text(WITHOUT_C_PARSER / "_ruamel_yaml.py", "raise ImportError\n")
    roots = [_clone(name, rev) for name, rev in REVISIONS.items()]
    print("| | Now | 0.3.0 | Ratio | Processor, now | 0.3.0 | Ratio |\n" + "|---" * 7 + "|")
    for root in roots:
        _build(root, [])
    sweeps = [_run(root, *NEXTGRAM, "sweep", *SWEEP) for root in roots]
    _print_row("A sweep of 8 cells, with `networks: []`", [sweeps])
    comparisons = [[_run(root, *NEXTGRAM, "compare") for root in roots] for _ in range(3)]
    _print_row("`nextgram compare` of 9 runs", comparisons)

    for root in roots:
        _build(root, ["rnn", "transformer"])
    command = ("dvc", "exp", "run", "--temp", "--set-param")
    experiments = [
        [_run(root, *command, f"generate.temperature={value}") for root in roots]
        for value in TEMPERATURES
    ]
    _print_row("A temperature experiment", experiments)


if __name__ == "__main__":
    main()
