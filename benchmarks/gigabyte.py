"""`python -m benchmarks.gigabyte [MB] [ENDING]`: time and memory of `score --per-document`.

It scores a gigabyte of JSON Lines, and a tenth of that, with the 5-gram model of the dictionary.
The rows are the dictionary's paragraphs, again and again; no score is kept from one to the next.
"""

import json
import os
import subprocess
import sys
import time
from itertools import cycle
from pathlib import Path

from benchmarks import texts
from nextgram.runtime.errors import UserError, explain_uncaught_errors


def write_rows(path: Path, megabytes: int) -> int:
    """Write a file of this size, and return how many rows it has."""
    rows = size = 0
    with texts.dictionary().open(encoding="utf-8") as lines, path.open("wb") as file:
        for rows, line in enumerate(cycle(lines), 1):
            size += file.write(f"{json.dumps({'id': rows, 'text': line.rstrip()})}\n".encode())
            if size >= megabytes * 10**6:
                break
    return rows


def measure(root: Path, source: Path, out: Path) -> tuple[float, int]:
    """The command's seconds, and the peak of its resident memory in bytes."""
    command = [sys.executable, "-m", "nextgram", "score", str(source), "--per-document"]
    start = time.perf_counter()
    with subprocess.Popen([*command, "--out", str(out)], cwd=root) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise UserError(f"Scoring {source} failed.", "Its message stands above.")
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def main(megabytes: str = "1000", ending: str = "jsonl") -> None:
    """Print a table with a line for each size."""
    explain_uncaught_errors()
    root = texts.project("gigabyte", texts.dictionary(), "line", ngram={"n": 5})
    subprocess.run(["dvc", "repro", "--quiet", "ngrams"], cwd=root, check=True)
    source, out = root / "rows.jsonl", root / f"scored.{ending}"
    table = ["| JSON Lines | Rows | Time | Speed | Peak memory |", "|---|---|---|---|---|"]
    for size in (int(megabytes) // 10, int(megabytes)):
        rows = write_rows(source, size)
        seconds, peak = measure(root, source, out)
        speed = f"{seconds:.1f} s | {size / seconds:.1f} MB/s"
        table.append(f"| {size:,} MB | {rows:,} | {speed} | {peak / 1e9:.2f} GB |")
        source.unlink()
        out.unlink()
    print(*table, sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
