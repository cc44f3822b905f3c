"""`make bench-effort`: the transformer's valid loss against `train.effort`, as docs/effort.png.

Each run is kept in bench/effort.json, so a second call does only those that are missing.
"""

import json
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

import nextgram
from benchmarks import quality, texts
from nextgram.models.neural.config import best_point
from nextgram.runtime.errors import explain_uncaught_errors

RESULTS, PICTURE = texts.BENCH / "effort.json", Path("docs/effort.png")
EFFORTS = {
    "The Verdict": (1 / 16, 1 / 4, 1, 4),
    "Frankenstein": (1 / 16, 1 / 4, 1, 4),
    "Penn Treebank": (1 / 16, 1 / 4, 1, 12),
}


def valid_loss(corpus: str, effort: float) -> float | None:
    """Of one run, on the first 20,000 tokens of valid."""
    threads = 2 if effort > 4 else 1  # a short run leaves a core free
    options: dict[str, Any] = {"params": {"train.effort": effort, "train.threads": threads}}
    if corpus == "Penn Treebank":
        text = nextgram.read(quality.ptb_folder(), document="line")
        options["tokenizer"] = "whitespace"
    elif corpus == "Frankenstein":
        text = nextgram.read("data/sources/frankenstein.yaml", document="line")
    else:
        text = nextgram.read("data/sources/the-verdict.yaml", document="file")
    model = nextgram.fit(text, "transformer", **options)
    return best_point(model.networks()["transformer"].curve).valid_loss


def main() -> None:
    explain_uncaught_errors()
    texts.BENCH.mkdir(exist_ok=True)
    found = json.loads(RESULTS.read_bytes()) if RESULTS.exists() else {}
    figure = Figure((5.5, 3.2), layout="constrained")
    axes = figure.add_subplot(xlabel="train.effort", ylabel="valid loss in nats", xscale="log")
    for corpus, efforts in EFFORTS.items():
        for effort in efforts:
            if (key := f"{corpus}, {effort:g}") not in found:
                found[key] = valid_loss(corpus, effort)
                RESULTS.write_text(json.dumps(found, indent=1))
            print(f"{key}: {found[key]:.3f}", flush=True)
        axes.plot(efforts, [found[f"{corpus}, {each:g}"] for each in efforts], "o-", label=corpus)
    axes.set_xticks([1 / 16, 1 / 4, 1, 4, 12], ["1/16", "1/4", "1", "4", "12"])
    axes.minorticks_off()
    axes.legend(frameon=False)
    figure.savefig(PICTURE, dpi=130)


if __name__ == "__main__":
    main()
