"""metrics.json: the numbers that DVC compares between runs."""

from nextgram.storage.artifact import Json
from nextgram.storage.layout import HELD_OUT

DIGITS = 4


def corpus_metrics(results: Json) -> Json:
    models = {name: dict(found["metrics"]) for name, found in results["generate"]["models"].items()}
    for split in HELD_OUT:
        for name, scores in results["evaluate"].get(split, {}).get("models", {}).items():
            for key, value in scores.items():
                if not key.endswith("_interval"):
                    models[name][f"{split}_{key}"] = value
                elif split == "test":
                    stem = f"test_{key.removesuffix('_interval')}"
                    models[name][f"{stem}_low"], models[name][f"{stem}_high"] = value
    leaks = {f"{split}_copied": share for split, share in results["describe"]["copied"].items()}
    return {
        **{name: _rounded(scores) for name, scores in models.items()},
        "held_out": _rounded(leaks),
        "windows": results["windows"]["splits"]["train"]["windows"],
    }


def _rounded(scores: Json) -> Json:
    return {key: round(value, DIGITS) for key, value in sorted(scores.items())}
