"""Every model of a corpus on the same held-out text."""

from collections.abc import Mapping

from nextgram.evaluation.scores import SplitScores, compare
from nextgram.models import mixture
from nextgram.models.mixture import MixtureConfig
from nextgram.models.neural.config import NetworkConfig, TokenScores
from nextgram.models.ngram.query import NgramModel
from nextgram.models.params import NEURAL, MixtureParams
from nextgram.models.registry import title
from nextgram.storage.stamps import Record
from nextgram.tokens.stream import Stream


class Evaluation(Record):
    """The scores on each held-out split that has text, and the mixture behind them."""

    splits: dict[str, SplitScores]
    mixture: MixtureConfig
    left_out: dict[str, str] = {}  # why, for each model that the corpus was too small for
    networks: list[str] = []  # those that were scored
    notes: list[str] = []  # what a reader of the scores should know


def _notes(configs: Mapping[str, NetworkConfig], fitted: MixtureConfig) -> list[str]:
    notes = []
    for name, config in configs.items():
        if config.still_improving:
            notes.append(
                f"The {title(name)} was still improving at its last step: raise "
                f"{config.still_improving} for a better one."
            )
        if config.reference:
            notes.append(
                f"{name} is a reference, outside the ranking and the mixture: it learned from "
                "other text too, which may hold this one."
            )
    if "cache" in fitted.weights:
        kind = "neural cache" if fitted.cache == NEURAL else "cache"
        notes.append(
            f"The mixture's {kind} adapts to the held-out tokens that it has been scored on."
        )
    return notes


def evaluate(
    ngram: NgramModel,
    configs: Mapping[str, NetworkConfig],
    stored: Mapping[str, Mapping[str, TokenScores]],
    held_out: Mapping[str, Stream],
    params: MixtureParams,
) -> Evaluation:
    """Fit the mixture on valid, and score it with the others on each split of `held_out`.

    No network runs here: `stored` has each one's scores of each split.
    """
    tokenizer = ngram.tokenizer
    references = [name for name, config in configs.items() if config.reference]
    mixed = [name for name in configs if name not in references]
    settings = {k: v for name in mixed for k, v in configs[name].settings(name).items()}
    settings["networks"] = list(configs)
    parts = mixed
    if mixed and ngram.smoothed:  # after an unseen context, mle has nothing to mix
        parts = ["ngram", *mixed]
        settings |= ngram.settings

    fitted = MixtureConfig(models=[], cache=params.cache, weights={})
    splits, cuts = {}, []
    for split, stream in held_out.items():
        # Of a very long split the networks score the start, and then so do all models.
        count = min([stream.length - 1, *(len(each[split].log_probs) for each in stored.values())])
        sequence = stream.read(count + 1)
        if partial := len(sequence) < stream.length:
            cuts.append(
                f"Every model is scored on the first {count:,} of {split}'s {stream.length - 1:,} "
                "tokens: raise train.effort for more."
            )
        log_probs = {"ngram": ngram.log_probs(sequence)}
        log_probs |= {name: stored[name][split].log_probs[:count] for name in configs}
        if parts:
            caches = [stored[name][split].cache[:count] for name in mixed]
            rows = mixture.components([log_probs[p] for p in parts], caches, sequence, params.cache)
            if split == "valid":
                fitted = mixture.fit(parts, rows, params.cache, settings)
            log_probs["mixture"] = mixture.mix(rows, fitted)
        if count:
            size = int(tokenizer.scored_sizes(sequence).sum()) if partial else stream.size
            scored = compare(log_probs, sequence, size, tokenizer)
            splits[split] = scored.model_copy(update={"references": references, "partial": partial})
    return Evaluation(
        splits=splits,
        mixture=fitted,
        networks=list(configs),
        notes=[*cuts, *_notes(configs, fitted)],
    )
