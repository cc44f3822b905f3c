"""`make bench-scale`: `dvc repro` with n = 5 on the Linux sources and on a tenth of them.

Every process runs under a 4 GB limit on the memory that it may allocate.
"""

import json
import resource
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks import texts
from nextgram.runtime.errors import UserError, explain_uncaught_errors

CAP = 4 * 10**9
WHOLE_RUN = "whole run, with DVC"


def _limit() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))


def watch(root: Path) -> dict[str, tuple[float, int]]:
    """Each stage's seconds, and the peak of resident memory with DVC's own counted in."""
    start = time.perf_counter()
    dvc = psutil.Popen(["dvc", "repro"], cwd=root, preexec_fn=_limit)
    seen: dict[str, list[tuple[float, int]]] = defaultdict(list)
    while dvc.poll() is None:
        with suppress(psutil.Error):
            family = [dvc, *dvc.children(recursive=True)]
            sample = (time.perf_counter(), sum(process.memory_info().rss for process in family))
            words = (word for process in family for word in process.cmdline())
            for name in {
                WHOLE_RUN,
                *(w.removeprefix("stages.") for w in words if w.startswith("stages.")),
            }:
                seen[name].append(sample)
        time.sleep(0.1)
    if dvc.returncode:
        raise UserError(f"`dvc repro` failed in {root}.", "Its message stands above.")
    found = {
        name: (log[-1][0] - log[0][0] + 0.1, max(rss for _, rss in log))
        for name, log in seen.items()
    }
    return found | {WHOLE_RUN: (time.perf_counter() - start, found.pop(WHOLE_RUN)[1])}


def main() -> None:
    explain_uncaught_errors()
    runs, sizes = [], []
    for every in (10, 1):
        root = texts.project(f"scale-{every}", texts.kernel(every), "file", ngram={"n": 5})
        runs.append(watch(root))
        found = json.loads((root / "artifacts/results/text/statistics.json").read_bytes())
        splits = found["splits"].values()
        size, tokens = (sum(split[key] for split in splits) / 1e6 for key in ("bytes", "tokens"))
        sizes.append(f"{size:,.0f} MB, {tokens:,.0f}M tokens")
    print(
        f"| Stage | {' | '.join(sizes)} | Growth | Peak memory |", "|---|---|---|---|---|", sep="\n"
    )
    for name in sorted(runs[1], key=lambda stage: stage == WHOLE_RUN):
        (small, _), (large, peak) = runs[0][name], runs[1][name]
        times = f"{small:.1f} s | {large:.1f} s | {large / small:.1f}x"
        print(f"| {name} | {times} | {peak / 1e9:.2f} GB |")


if __name__ == "__main__":
    main()
