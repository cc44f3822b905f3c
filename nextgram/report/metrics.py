"""metrics.json: the numbers that DVC compares between runs."""

from collections.abc import Mapping

from nextgram.evaluation.scores import Scores
from nextgram.report.findings import Findings

DIGITS = 4

Metrics = dict[str, float]


def _named(split: str, scores: Scores) -> Metrics:
    """A split's scores under their names as metrics. Only test's come with their intervals."""
    metrics = {}
    for key, value in scores.model_dump(exclude_none=True).items():
        if not key.endswith("_interval"):
            metrics[f"{split}_{key}"] = value
        elif split == "test":
            stem = f"test_{key.removesuffix('_interval')}"
            metrics[f"{stem}_low"], metrics[f"{stem}_high"] = value
    return metrics


def _rounded(metrics: Mapping[str, float]) -> Metrics:
    return {key: round(value, DIGITS) for key, value in sorted(metrics.items())}


def corpus_metrics(found: Findings) -> dict[str, Metrics | int]:
    """One corpus's entry: each model's metrics, then `held_out` and `windows`."""
    models = {name: each.readability.model_dump() for name, each in found.showcase.models.items()}
    for split, scored in found.evaluation.splits.items():
        for name, scores in scored.models.items():
            models[name] |= _named(split, scores)
    leaks = {f"{split}_copied": share for split, share in found.statistics.copied.items()}
    splits = found.evaluation.splits
    cuts = {f"{split}_scored": scored.tokens for split, scored in splits.items() if scored.partial}
    return {
        **{name: _rounded(metrics) for name, metrics in models.items()},
        "held_out": _rounded(leaks | cuts),
        "windows": found.windows.windows,
    }
