"""`python -m benchmarks.reading`: cleaning each format, at 5 MB of text and at ten times that."""

import csv
import html
import json
import multiprocessing
import tempfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks import texts
from nextgram.corpus.clean import clean
from nextgram.corpus.params import CleanParams, CorpusParams, SplitParams

SIZES = (5_000_000, 50_000_000)
PAGE = 200  # documents in each file of an archive or a site


def _pages(documents: list[str]) -> list[list[str]]:
    return [documents[start : start + PAGE] for start in range(0, len(documents), PAGE)]


def _text(path: Path, documents: list[str]) -> None:
    path.write_text("\n".join(documents), "utf-8")


def _jsonl(path: Path, documents: list[str]) -> None:
    _text(path, [json.dumps({"text": each}) for each in documents])


def _json(path: Path, documents: list[str]) -> None:
    _text(path, [json.dumps([{"text": each} for each in documents])])


def _csv(path: Path, documents: list[str]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("id", "text"), *enumerate(documents)])


def _parquet(path: Path, documents: list[str]) -> None:
    pq.write_table(pa.table({"text": documents}), path)


def _zip(path: Path, documents: list[str]) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for number, page in enumerate(_pages(documents)):
            archive.writestr(f"{number}.txt", "\n".join(page))


def _site(path: Path, documents: list[str]) -> None:
    path.mkdir()
    for number, page in enumerate(_pages(documents)):
        _text(path / f"{number}.html", [f"<p>{html.escape(each)}</p>" for each in page])


FORMS: dict[str, Callable[[Path, list[str]], None]] = {
    "a.txt": _text,
    "shuffled.txt": _text,
    "a.jsonl": _jsonl,
    "a.json": _json,
    "a.csv": _csv,
    "a.parquet": _parquet,
    "a.zip": _zip,
    "site": _site,
}


def measure(source: Path) -> tuple[float, int]:
    """The CPU seconds of cleaning a source, and this process's peak of memory in MB, on Linux."""
    shuffle = source.stem == "shuffled"
    corpus = CorpusParams(source=str(source), format="by_ending", document="line", shuffle=shuffle)
    pa.array(["Arrow imports pandas at its first array, which is no part of the work."])
    start = time.process_time()
    clean(source, corpus, CleanParams(), SplitParams(), source.parent / "text", source.parent)
    peak = Path("/proc/self/status").read_text("ascii").partition("VmHWM:")[2].split()[0]
    return time.process_time() - start, int(peak) // 1000


def main() -> None:
    """Print a row for each format. Each run has a process of its own."""
    text = texts.dictionary().read_text("utf-8")
    print("| Source | 5 MB | 50 MB | Peak memory |", "|---|---|---|---|", sep="\n")
    for name, write in FORMS.items():
        runs = []
        for size in SIZES:
            with tempfile.TemporaryDirectory() as folder:
                write(Path(folder, name), (text * 2)[:size].splitlines())
                with multiprocessing.get_context("spawn").Pool(1) as pool:
                    runs.append(pool.apply(measure, [Path(folder, name)]))
        (small, least), (large, peak) = runs
        times = f"{small:.2f} s | {large:.2f} s"
        print(f"| {name} | {times} | {least} MB, {peak} MB |", flush=True)


if __name__ == "__main__":
    main()
