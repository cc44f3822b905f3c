"""The warning that goes with scores on held-out text which stands in train too."""

from collections.abc import Mapping

LEAK = 0.1  # of a held-out split; a novel repeats under 1% of itself


def leak_warning(overlap: Mapping[str, float], deduplicated: bool) -> str | None:
    """The leak and its remedy, given each held-out split's share that train has. None if small."""
    leaks = [f"{share:.0%} of {split}" for split, share in overlap.items() if share >= LEAK]
    if not leaks:
        return None
    remedy = (
        "`clean.dedupe` drops only whole documents. Take what they share out of the text, or, "
        "where lines repeat inside documents, give the corpus `document: line`."
        if deduplicated
        else "Set `clean.dedupe: true` in params.yaml, which drops repeated documents, and run "
        "`dvc repro`."
    )
    return (
        f"Leak: {' and '.join(leaks)} also stands in the training text, so the scores are too "
        f"good. {remedy}"
    )
