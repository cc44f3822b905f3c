"""Which model is best, said no more strongly than the held-out text allows."""

from nextgram.storage.artifact import Json

SHORT = 1000  # tokens
TITLES = {"ngram": "n-gram model", "rnn": "RNN", "transformer": "transformer", "mixture": "mixture"}


def rank(evaluation: Json) -> Json:
    """The models from best to worst on test (or on valid, lacking test), and a verdict."""
    split = next((name for name in ("test", "valid") if name in evaluation), None)
    if split is None:
        return {"rows": [], "headline": "There is no held-out text, so no scores.", "detail": ""}
    scored = evaluation[split]
    rows = [{"name": name, **scores} for name, scores in scored["models"].items()]
    rows.sort(key=lambda row: row.get("perplexity", float("inf")))
    headline, detail = _verdict(rows, scored["ratio_intervals"])
    if scored["tokens"] < SHORT:
        detail = (
            f"{detail} With only {scored['tokens']} {split} tokens, this is a rough guide.".strip()
        )
    return {
        "split": split,
        "tokens": scored["tokens"],
        "rows": rows,
        "headline": headline,
        "detail": detail,
    }


def _verdict(rows: list[Json], intervals: Json) -> tuple[str, str]:
    best, *others = rows
    title = TITLES[best["name"]]
    if "perplexity" not in best:
        return (
            f"The {title} gives {best['zero_share']:.0%} of the tokens probability 0.",
            "Unsmoothed counts rule out whatever they never saw, so the perplexity is infinite.",
        )
    others = [row for row in others if "perplexity" in row]
    if not others:
        return f"The {title} has perplexity {best['perplexity']:,.1f}.", ""
    if not intervals:
        return "The held-out text is too short to rank the models.", ""

    against = intervals[best["name"]]
    ties = [TITLES[row["name"]] for row in others if against[row["name"]][1] >= 1]
    headline = (
        f"The {title} leads, but is too close to the {' and the '.join(ties)} to call."
        if ties
        else f"The {title} is best."
    )
    rivals = [row for row in others if row is others[0] or row["name"] == "ngram"]
    margins = [
        f"{1 - best['perplexity'] / row['perplexity']:.0%} below the {TITLES[row['name']]}'s "
        f"(95% interval {1 - against[row['name']][1]:.0%} to {1 - against[row['name']][0]:.0%})"
        for row in reversed(rivals)
    ]
    return headline, f"Its perplexity is {' and '.join(margins)}."
