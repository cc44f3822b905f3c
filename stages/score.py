"""Run one trained network over the held-out text, and look inside it for the report.

Its score of each token is kept, so a change to another model never runs this network again.
"""

from stages._run import stage

from typing import cast

import torch

from nextgram.evaluation.losses import loss_curve
from nextgram.evaluation.network import summarise_network
from nextgram.models.catalog import Models
from nextgram.models.neural.config import UntrainedError, read_config, write_scores
from nextgram.models.neural.language_model import NetworkModel
from nextgram.params import Params
from nextgram.project.embeddings import word_spaces
from nextgram.storage.layout import HELD_OUT, Corpus
from nextgram.storage.results import write_result
from nextgram.tokens.stream import Stream


@stage
def main(params: Params, corpus: Corpus, network: str) -> None:
    models = Models(corpus, [network])
    tokenizer = models.tokenizer
    lineage = tokenizer.lineage
    try:
        config = read_config(corpus, network, lineage)
    except UntrainedError:  # DVC needs every output, and the other models can still be scored
        write_scores(corpus, network, lineage, {})
        write_result(corpus, f"score-{network}", lineage, None)
        return
    torch.set_num_threads(config.train.threads)  # the last bits of its sums follow that
    model = cast(NetworkModel, models[network])

    limit = config.scored_tokens + 1 if config.scored_tokens else None
    sequences = {split: Stream(corpus.tokens, split, tokenizer).read(limit) for split in HELD_OUT}
    scores = {split: model.score_with_cache(ids) for split, ids in sequences.items()}
    write_scores(corpus, network, lineage, scores)

    curve = loss_curve(corpus.model(network, "loss.csv"), network)
    opening = Stream(corpus.tokens, "train", tokenizer).read(1000)
    summary = summarise_network(model, word_spaces(models, network), curve, opening)
    write_result(corpus, f"score-{network}", lineage, summary)


if __name__ == "__main__":
    main()
