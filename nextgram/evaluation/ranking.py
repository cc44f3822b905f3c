"""Which model is best, said no more strongly than the held-out text allows."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from nextgram.evaluation.scores import Scores, SplitScores
from nextgram.models.registry import title

SHORT = 1000  # tokens


@dataclass(frozen=True)
class Ranking:
    """The models from best to worst on one split, any references last, and what that shows."""

    headline: str
    detail: str = ""
    split: str | None = None
    tokens: int = 0
    rows: dict[str, Scores] = field(default_factory=dict)


def rank(splits: Mapping[str, SplitScores]) -> Ranking:
    """Rank on test, or on valid if there is no test split."""
    split = next((name for name in ("test", "valid") if name in splits), None)
    if split is None:
        return Ranking("There is no held-out text, so no scores.")
    scored = splits[split]
    ranked = [row for row in scored.models.items() if row[0] not in scored.references]
    rows = dict(sorted(ranked, key=lambda row: row[1].perplexity or math.inf))
    headline, detail = _verdict(rows, scored)
    rows |= {name: scored.models[name] for name in scored.references}
    if scored.partial:
        detail += f" All are compared on the first {scored.tokens:,} tokens of {split}."
    if scored.tokens < SHORT:
        detail += f" With only {scored.tokens} {split} tokens, this is a rough guide."
    return Ranking(headline, detail.strip(), split, scored.tokens, rows)


def _verdict(rows: dict[str, Scores], scored: SplitScores) -> tuple[str, str]:
    perplexities = {name: row.perplexity for name, row in rows.items() if row.perplexity}
    if not perplexities:
        name, row = next(iter(rows.items()))
        return (
            f"The {title(name)} gives {row.zero_share:.0%} of the tokens probability 0.",
            "Unsmoothed counts rule out whatever they never saw, so the perplexity is infinite.",
        )
    best, *others = perplexities
    if not others:
        return f"The {title(best)} has perplexity {perplexities[best]:,.2f}.", ""
    if not scored.ratio_intervals:
        return "The held-out text is too short to rank the models.", ""

    against = scored.ratio_intervals[best]
    headline = f"The {title(best)} is best."
    if ties := [title(name) for name in others if against[name][1] >= 1]:
        rivals = " and the ".join(ties)
        headline = f"The {title(best)} leads, but is too close to the {rivals} to call."
    margins = [
        f"{1 - perplexities[best] / perplexities[name]:.0%} below the {title(name)}'s "
        f"(95% interval {1 - against[name][1]:.0%} to {1 - against[name][0]:.0%})"
        for name in reversed(others)
        if name in (others[0], "ngram")  # the runner-up, and the baseline
    ]
    return headline, f"Its perplexity is {' and '.join(margins)}."
