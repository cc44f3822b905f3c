"""Fit the mixture, and compare every model of a corpus on the same held-out text."""

from stages._run import stage

from nextgram.evaluation.held_out import evaluate
from nextgram.models.catalog import Models
from nextgram.models.neural.config import read_scores
from nextgram.models.ngram.frequent import overview
from nextgram.params import Params
from nextgram.project.layout import Corpus
from nextgram.project.results import write_result
from nextgram.runtime.errors import note
from nextgram.storage.splits import HELD_OUT
from nextgram.storage.stamps import Stamp, write_json
from nextgram.tokens.stream import Stream
from nextgram.views.text import figure


@stage
def main(params: Params, corpus: Corpus) -> None:
    models = Models(corpus, list(params.networks))
    tokenizer, lineage = models.tokenizer, models.tokenizer.lineage
    configs = {name: models.config(name) for name in models.built() if name in models.networks}
    scores = {name: read_scores(corpus, name, lineage) for name in configs}
    held_out = {split: Stream(corpus.tokens, split, tokenizer) for split in HELD_OUT}
    evaluation = evaluate(models.ngram, configs, scores, held_out, params.mixture)
    evaluation = evaluation.model_copy(update={"left_out": models.left_out()})
    write_json(corpus.mixture, Stamp("mixture", lineage).header(evaluation.mixture))
    write_result(corpus, "evaluate", lineage, evaluation)
    write_result(corpus, "ngrams", lineage, overview(models.ngram))

    if evaluation.mixture.weights:
        shares = (f"{name} {weight:.2f}" for name, weight in evaluation.mixture.weights.items())
        note(f"The mixture's weights: {', '.join(shares)}.")
    for split, scored in evaluation.splits.items():
        each = (
            f"{name} {figure(scores.perplexity) if scores.perplexity else 'infinite'}"
            for name, scores in scored.models.items()
            if scores.perplexity or scores.zero_share
        )
        note(f"Perplexity on {split}: {', '.join(each)}.")
        if scored.references:
            bits = (f"{name} {s.bpb:.3f}" for name, s in scored.models.items() if s.bpb)
            note(f"Bits per byte on {split}: {', '.join(bits) or 'none'}.")
    for sentence in evaluation.notes:
        note(sentence)


if __name__ == "__main__":
    main()
