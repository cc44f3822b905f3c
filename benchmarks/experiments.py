"""`make bench-experiments`: how long experiments and `compare` take, beside release 0.1.0.

Both run their own default params on both books, turn by turn, in clones of this repository. Only
the training before that is cut short, since no timed experiment repeats it.
"""

import os
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from benchmarks.texts import BENCH
from nextgram.runtime.errors import UserError, explain_uncaught_errors, note
from nextgram.storage.settings import editing_yaml

RELEASE = "0e8ade1"
STEPS = 100
# Each round takes another value, or DVC's run cache would answer it.
EXPERIMENTS = {
    "temperature": [[f"generate.temperature={value}"] for value in (0.5, 0.6, 0.7)],
    "n": [[f"ngram.n={n}"] for n in (2, 4, 5)],
    "n, with `networks: []`": [[f"ngram.n={n}", "networks=[]"] for n in (1, 6, 7)],
}
WORDS = "the a old young cat dog sailor sister saw met left found at by dawn sea and".split()  # noqa: SIM905


def _run(root: Path, *command: str) -> float:
    """Run a command in a clone, with that clone's code. Gives its seconds."""
    environment = os.environ | {"PYTHONPATH": "", "PYTHONDONTWRITEBYTECODE": ""}
    start = time.perf_counter()
    with (log := BENCH / "experiments.log").open("w") as out:
        done = subprocess.run(command, cwd=root, env=environment, stdout=out, stderr=out)
    if done.returncode:
        raise UserError(f"`{' '.join(command)}` failed in {root}.", f"See {log}.")
    return time.perf_counter() - start


def _clone(name: str, rev: str) -> Path:
    shutil.rmtree(root := BENCH / name, ignore_errors=True)
    BENCH.mkdir(exist_ok=True)
    _run(
        Path(),
        "git",
        "clone",
        "--config",
        "user.name=bench",
        "--config",
        "user.email=bench@localhost",
        ".",
        str(root),
    )
    _run(root, "git", "checkout", "-B", "bench", rev)
    (root / "dvc.lock").unlink()
    return root


def _built(name: str, rev: str) -> Path:
    note(f"Running the pipeline of {rev}")
    root = _clone(name, rev)
    with editing_yaml(root / "params.yaml") as params:
        for network in params["networks"]:
            params[network]["steps"] = STEPS
    _run(root, "dvc", "repro")
    _run(root, "git", "commit", "--all", "--message", "Run the pipeline")
    return root


def _small_corpora(count: int) -> float:
    """The seconds of a whole first run on `count` made-up texts of 20 KB, without networks."""
    note(f"Running the pipeline on {count} small corpora")
    root = _clone(f"corpora-{count}", "HEAD")
    with editing_yaml(root / "params.yaml") as params:
        params["corpora"], params["networks"] = {}, []
        for number in range(count):
            pick, source = random.Random(number).choices, f"data/sources/text{number}.txt"
            lines = (" ".join(pick(WORDS, k=10)) + "\n" for _ in range(450))
            (root / source).write_text("".join(lines), "utf-8")
            params["corpora"][f"text{number}"] = {"source": source, "document": "line"}
    return _run(root, "dvc", "repro")


def _print_row(title: str, now: float, then: float) -> None:
    print(f"| {title} | {now:.1f} s | {then:.1f} s | {now / then:.2f} |", flush=True)


def _time_compare(roots: list[Path]) -> None:
    """The first call is apart, because release 0.1.0 then copies files out of DVC's cache."""
    runs = 1 + sum(map(len, EXPERIMENTS.values()))
    print(
        f"\n| `nextgram compare` of {runs} runs | Now | Release 0.1.0 | Ratio |\n|---|---|---|---|"
    )
    calls = [
        [_run(root, sys.executable, "-m", "nextgram", "compare") for root in roots]
        for _ in range(4)
    ]
    _print_row("the first time", *calls[0])
    _print_row("after that", *map(median, zip(*calls[1:], strict=True)))


def main() -> None:
    explain_uncaught_errors()
    roots = [_built("experiments-now", "HEAD"), _built("experiments-then", RELEASE)]
    print("| `dvc exp run --temp` on | Now | Release 0.1.0 | Ratio |\n|---|---|---|---|")
    for title, rounds in EXPERIMENTS.items():
        seconds: dict[Path, list[float]] = {root: [] for root in roots}
        for settings in rounds:
            options = [f"--set-param={setting}" for setting in settings]
            for root in roots:
                seconds[root].append(_run(root, "dvc", "exp", "run", "--temp", *options))
        _print_row(title, *(median(seconds[root]) for root in roots))
    _time_compare(roots)
    two, ten = _small_corpora(2), _small_corpora(10)
    print(f"\nTen small corpora take {ten:.0f} s, {ten / two:.1f} times the {two:.0f} s of two.")


if __name__ == "__main__":
    main()
