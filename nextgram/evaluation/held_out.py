"""Every model of a corpus on the held-out text.

Of a very long split a network scores only the start. A model's own scores cover all that it has
scored, so no other model changes them. A comparison covers only what all its models have scored.
"""

from collections.abc import Mapping

import numpy as np

from nextgram.evaluation.scores import Scores, SplitScores, compare, in_own_tokens
from nextgram.models import mixture
from nextgram.models.mixture import MixtureConfig
from nextgram.models.neural.config import NetworkConfig, TokenScores
from nextgram.models.ngram.query import NgramModel
from nextgram.models.params import NEURAL, MixtureParams
from nextgram.models.registry import title
from nextgram.storage.arrays import Array
from nextgram.storage.stamps import Record
from nextgram.tokens.stream import Stream


class Evaluation(Record):
    """The scores on each held-out split that has text, and the mixture behind them."""

    splits: dict[str, SplitScores]  # on the text that all ranked models have scored
    mixture: MixtureConfig
    shared: dict[str, SplitScores] = {}  # on the text that the references have too, if it is less
    own: dict[str, dict[str, Scores]] = {}  # by split and model, where they differ from `splits`
    left_out: dict[str, str] = {}  # why, for each model that the corpus was too small for
    networks: list[str] = []  # those that were scored
    notes: list[str] = []  # what a reader of the scores should know

    def scores_of(self, model: str) -> dict[str, Scores]:
        """A model's own scores, by split."""
        found = {key: each.models | self.own.get(key, {}) for key, each in self.splits.items()}
        return {split: scores[model] for split, scores in found.items() if model in scores}


class _Split:
    """One held-out split, and what each model has made of as much as it scored."""

    def __init__(self, stream: Stream) -> None:
        self.stream, self.tokenizer, self.sequence = stream, stream.tokenizer, stream.read()
        self.tokens = len(self.sequence) - 1
        self.scored: dict[str, TokenScores] = {}

    def _size(self, tokens: int) -> int:
        if tokens == self.tokens:
            return self.stream.size
        return int(self.tokenizer.scored_sizes(self.sequence[: tokens + 1]).sum())

    def _common(self, names: list[str]) -> int:
        """How many of the corpus's tokens all have scored, up to where a token of each ends."""
        scored = [self.scored[name] for name in names]
        tokens = min([self.tokens, *(len(s.log_probs) for s in scored if s.sizes is None)])
        sizes = [each.sizes for each in scored if each.sizes is not None]
        if not sizes or self.tokenizer.unknown is not None:  # word tokens have no exact bytes
            return tokens
        ends = self.tokenizer.scored_sizes(self.sequence[: tokens + 1]).cumsum(dtype=np.int64)
        ends_all = np.logical_and.reduce([np.isin(ends, own.cumsum()) for own in sizes])
        return int(np.flatnonzero(ends_all).max(initial=-1)) + 1

    def _in_own_tokens(self, name: str, size: int | None = None) -> Scores | None:
        """A model's bits per byte on the first `size` bytes, if it has scored just those."""
        log_probs, _, sizes = self.scored[name]
        assert sizes is not None
        ends = sizes.cumsum()
        if not len(fitting := np.flatnonzero(ends == (size or ends[-1]))):
            return None
        return in_own_tokens(log_probs[: fitting[-1] + 1], sizes[: fitting[-1] + 1])

    def table(self, names: list[str], guests: list[str]) -> SplitScores | None:
        """The models on what all have scored. A guest joins if it has scored that very text too."""
        if not (tokens := self._common(names)):
            return None
        size, log_probs, others = self._size(tokens), {}, {}
        for name in dict.fromkeys(names + guests):
            own = self.scored[name]
            if own.sizes is None and len(own.log_probs) >= tokens:
                log_probs[name] = own.log_probs[:tokens]
            elif own.sizes is not None and (found := self._in_own_tokens(name, size)):
                others[name] = found
        table = compare(log_probs, self.sequence[: tokens + 1], size, self.tokenizer)
        models = table.models | others
        references = [name for name in guests if name in models]
        return table.model_copy(
            update={"models": models, "references": references, "partial": tokens < self.tokens}
        )

    def own_scores(self, name: str, ranking: SplitScores) -> Scores:
        """A model's scores on all that it has scored."""
        log_probs, _, sizes = self.scored[name]
        if sizes is not None:
            found, size = in_own_tokens(log_probs, sizes), int(sizes.sum())
        else:
            table = ranking if len(log_probs) == ranking.tokens else self.table([name], [])
            assert table is not None
            found, size = table.models[name], table.bytes
        partial = size < self.stream.size if sizes is not None else len(log_probs) < self.tokens
        return found.model_copy(update={"scored": len(log_probs)}) if partial else found


def _notes_on_text(name: str, split: _Split, found: Evaluation) -> list[str]:
    """What was compared on less than the whole split."""
    notes, ranking = [], found.splits[name]
    if ranking.partial:
        notes.append(
            f"The models are compared on the first {ranking.tokens:,} of {name}'s {split.tokens:,} "
            "tokens, which all have scored: raise train.effort for more. Each one's own metrics "
            "cover all that it has scored."
        )
    shared = found.shared.get(name, ranking)
    bits = {model: scores.bpb for model, scores in shared.models.items() if scores.bpb}
    if shared is not ranking and bits:
        listed = ", ".join(f"{model} {bpb:.3f}" for model, bpb in bits.items())
        notes.append(
            f"On the first {shared.bytes:,} bytes of {name}, which every model has scored, the "
            f"bits per byte are: {listed}."
        )
    for model, scores in found.own.get(name, {}).items():
        if model not in shared.models and scores.bpb:
            notes.append(
                f"{model} has {scores.bpb:.3f} bits per byte on the start of {name}. The others' "
                "tokens mark off no such text, so they cannot be compared with it."
            )
    return notes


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


def _components(split: _Split, parts: list[str], params: MixtureParams) -> Array:
    """The probabilities `[components, tokens]` of the tokens that all parts have scored."""
    scored = [split.scored[name] for name in parts]
    tokens = min(len(each.log_probs) for each in scored)
    log_probs = [each.log_probs[:tokens] for each in scored]
    caches = [each.cache[:tokens] for each in scored if each.cache is not None]
    return mixture.components(log_probs, caches, [split.sequence[: tokens + 1]], params.cache)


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
    references = [name for name, config in configs.items() if config.reference]
    mixed = [name for name in configs if name not in references]
    settings = {k: v for name in mixed for k, v in configs[name].settings(name).items()}
    settings["networks"] = list(configs)
    parts = mixed
    if mixed and ngram.smoothed:  # after an unseen context, mle has nothing to mix
        parts = ["ngram", *mixed]
        settings |= ngram.settings

    fitted = MixtureConfig(models=[], cache=params.cache, weights={})
    found = Evaluation(splits={}, mixture=fitted, networks=list(configs))
    for name, stream in held_out.items():
        split = _Split(stream)
        split.scored["ngram"] = TokenScores(ngram.log_probs(split.sequence))
        split.scored |= {network: stored[network][name] for network in configs}
        if parts:
            rows = _components(split, parts, params)
            if name == "valid":
                fitted = mixture.fit(parts, rows, params.cache, settings)
            split.scored["mixture"] = TokenScores(mixture.mix(rows, fitted))

        ranked = [model for model in split.scored if model not in references]
        if (ranking := split.table(ranked, references)) is None:
            continue
        found.splits[name] = ranking
        if ranking.references != references:
            shared = split.table(ranked + references, references)
            if shared and shared.tokens < ranking.tokens:
                found.shared[name] = shared
        own = {model: split.own_scores(model, ranking) for model in split.scored}
        found.own[name] = {
            m: scores for m, scores in own.items() if scores != ranking.models.get(m)
        }
        found.notes.extend(_notes_on_text(name, split, found))
    notes = found.notes + _notes(configs, fitted)
    return found.model_copy(update={"mixture": fitted, "notes": notes})
