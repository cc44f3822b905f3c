"""Run one trained network over the held-out text, and look inside it for the report.

Its score of each token is kept, so a change to another model never runs this network again.
"""

from stages._run import stage

from nextgram.models.catalog import Models
from nextgram.models.neural.config import write_scores
from nextgram.models.neural.language_model import NetworkModel
from nextgram.params import Params
from nextgram.storage.layout import HELD_OUT, Corpus
from nextgram.storage.results import write_result
from nextgram.tokens.stream import Stream
from nextgram.tokens.vocab import read_counts
from nextgram.views import charts
from nextgram.views.network import network_view


@stage
def main(params: Params, corpus: Corpus, network: str) -> None:
    models = Models(corpus, [network], repeatable=True)
    tokenizer, scores, view, drawn = models.tokenizer, {}, None, {}
    if network in models.built():
        model = models[network]
        assert isinstance(model, NetworkModel)
        limit = models.config(network).scored_tokens
        for split in HELD_OUT:
            sequence = Stream(corpus.tokens, split, tokenizer).read(limit + 1 if limit else None)
            scores[split] = model.score_with_cache(sequence)
        counts = read_counts(corpus.vocab, tokenizer)
        opening = Stream(corpus.tokens, "train", tokenizer).read(1000)
        view = network_view(model, corpus.model(network, "loss.csv"), counts, opening)
        drawn["map"] = charts.embedding_map(view.map.points, network)
        if view.curve:
            drawn["losses"] = charts.losses(view.curve, network)
    write_scores(corpus, network, tokenizer.lineage, scores)
    write_result(corpus, f"score-{network}", tokenizer.lineage, view, **drawn)


if __name__ == "__main__":
    main()
