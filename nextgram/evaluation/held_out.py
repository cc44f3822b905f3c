"""Every model of a corpus on the same held-out text."""

from nextgram.evaluation.scores import SplitScores, compare
from nextgram.models import mixture
from nextgram.models.catalog import Models
from nextgram.models.mixture import MixtureConfig, MixtureParams
from nextgram.models.neural.config import read_scores
from nextgram.storage.layout import HELD_OUT
from nextgram.storage.stamps import Record
from nextgram.tokens.stream import Stream


class Evaluation(Record):
    """The scores on each held-out split that has text, and the mixture behind them."""

    splits: dict[str, SplitScores]
    mixture: MixtureConfig
    left_out: dict[str, str]  # why, for each model that the corpus was too small for


def evaluate(models: Models, params: MixtureParams) -> Evaluation:
    """Fit the mixture on valid, and score it with the others.

    The networks' log probabilities come from the score stage, so no network runs here.
    """
    corpus, tokenizer = models.corpus, models.tokenizer
    networks = [name for name in models.built() if name in models.networks]
    stored = {name: read_scores(corpus, name, tokenizer.lineage) for name in networks}
    settings = {k: v for name in networks for k, v in models.config(name).settings(name).items()}
    parts = networks
    if networks and models.ngram.smoothed:  # after an unseen context, mle has nothing to mix
        parts = ["ngram", *networks]
        settings |= models.ngram.settings

    config = MixtureConfig(models=[], cache=params.cache, weights={})
    splits = {}
    for split in HELD_OUT:
        stream = Stream(corpus.tokens, split, tokenizer)
        sequence = stream.read()
        log_probs = {"ngram": models.ngram.log_probs(sequence)}
        log_probs |= {name: stored[name][split] for name in networks}
        if parts:
            of_parts = {name: log_probs[name] for name in parts}
            if split == "valid":
                config = mixture.fit(of_parts, sequence, params.cache, settings)
            log_probs["mixture"] = mixture.mix(list(of_parts.values()), sequence, config)
        if len(sequence) > 1:
            splits[split] = compare(log_probs, sequence, stream.size, tokenizer)
    return Evaluation(splits=splits, mixture=config, left_out=models.left_out())
