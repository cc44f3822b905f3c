"""`make bench`: time nextgram beside each peer, turn by turn, and print medians and peak memory."""

import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks import texts
from nextgram.runtime.errors import UserError, explain_uncaught_errors, note

RUNS = 5
KENLM = ("lmplz", "build_binary", "query")
WHOLE = {"valid": 0, "test": 0}


class Timing(NamedTuple):
    seconds: float
    peak: int  # bytes
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.peak / 1e9:.2f} GB"


def _time(command: str, folder: Path) -> Timing:
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent.parent)}
    with (folder / "out.log").open("w+") as out, (folder / "error.log").open("w") as error:
        start = time.perf_counter()
        process = subprocess.Popen(
            f"exec {command}", shell=True, cwd=folder, env=environment, stdout=out, stderr=error
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - start, status
        if status:
            raise UserError(f"`{command}` failed. See {error.name}.")
        out.seek(0)
        return Timing(
            seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), out.read()
        )


def race(folder: Path, commands: Sequence[str], own_clock: bool = False) -> list[Timing]:
    """`own_clock` takes the seconds that a workload prints, which leave its imports out."""
    note(f"Timing {' beside '.join(commands)}")
    rounds = [[_time(command, folder) for command in commands] for _ in range(RUNS)]
    return [
        Timing(
            median(float(run.output) if own_clock else run.seconds for run in runs),
            max(run.peak for run in runs),
            runs[-1].output,
        )
        for runs in zip(*rounds, strict=True)
    ]


def row(work: str, peer: str, ours: Timing, theirs: Timing | None = None) -> str:
    if theirs is None:
        return f"| {work} | {ours} | {peer}: not on PATH | |"
    return f"| {work} | {ours} | {peer}: {theirs} | {theirs.seconds / ours.seconds:.1f}x |"


def stage(name: str) -> str:
    return f"python -m stages.{name} text"


def workload(name: str) -> str:
    return f"python -m benchmarks.workloads {name}"


def against_kenlm(root: Path) -> list[str]:
    if missing := [tool for tool in KENLM if not shutil.which(tool)]:
        note(f"Not on PATH: {', '.join(missing)}. Build KenLM to time it too; now ours run alone.")
    else:
        _time(workload("write_ids"), root)
    sides = 1 if missing else 2
    lmplz = "lmplz -o 5 -S 2G --vocab_pad 50257 -T . --text ids.txt --arpa model.arpa"
    rows = [row("5-gram Kneser-Ney", "`lmplz`", *race(root, [stage("ngrams"), lmplz][:sides]))]
    size = sum(file.stat().st_size for file in (root / "artifacts/text/ngrams").rglob("*.parquet"))
    theirs = "KenLM: not on PATH"
    if not missing:
        _time("build_binary model.arpa model.binary", root)
        arpa, binary = (
            (root / f"model.{kind}").stat().st_size / 1e6 for kind in ("arpa", "binary")
        )
        theirs = f"ARPA {arpa:.0f} MB, binary {binary:.0f} MB"
    rows.append(f"| Size of that model | {size / 1e6:.0f} MB | {theirs} | |")
    timings = race(root, [workload("score"), "query -v summary model.binary < ids.txt"][:sides])
    perplexities = [float(re.findall(r"\d+\.\d+", timing.output)[0]) for timing in timings]
    if max(perplexities) - min(perplexities) > 1e-3:
        raise UserError(f"The two models disagree: their perplexities are {perplexities}.")
    return [*rows, row("Scoring, loading included", "`query`", *timings)]


def sampling() -> str:
    book = Path("data/sources/frankenstein.yaml").resolve()
    root = texts.project("sampling", book, "line", split={**WHOLE})
    _time("dvc repro ngrams", root)
    ours, theirs = race(root, [workload("sample"), workload("nltk_sample")])
    rate, peer_rate = int(ours.output) / ours.seconds, float(theirs.output)
    cells = [
        "Sampling from the Frankenstein trigram",
        f"{rate:,.0f} tokens/s, {ours.peak / 1e9:.2f} GB",
        f"`nltk.lm`: {peer_rate:.1f} tokens/s, {theirs.peak / 1e9:.2f} GB",
        f"{rate / peer_rate:,.0f}x",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    explain_uncaught_errors()
    # In a process of its own, because a child's peak memory starts from its parent's.
    subprocess.run(
        [sys.executable, "-c", "from benchmarks import texts; texts.dictionary()"], check=True
    )
    source, rows = texts.dictionary(), []
    for document in ("file", "line"):
        root = texts.project(f"by-{document}", source, document, split={**WHOLE}, ngram={"n": 5})
        _time("dvc repro tokenizer", root)
        timings = race(root, [stage("tokenize"), workload("tiktoken_call ../gcide.txt")])
        rows.append(row(f"Tokenizing to Parquet, by {document}", "one tiktoken call", *timings))
    rows += against_kenlm(root)
    timings = race(root, [workload("windows"), workload("tensor_list")], own_clock=True)
    rows += [row("Windows, to the first batch", "a list of tensors", *timings), sampling()]
    print("| Work | nextgram | Peer | Speed-up |", "|---|---|---|---|", *rows, sep="\n")


if __name__ == "__main__":
    main()
