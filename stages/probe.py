"""Gather what the report shows of the networks: loss curves, embeddings and attention."""

from stages._run import begin

from nextgram.report import results
from nextgram.storage.layout import Corpus
from nextgram.models.catalog import Models
from nextgram.tokens.stream import Stream
from nextgram.tokens.vocab import read_counts


def main() -> None:
    params, (name,) = begin("corpus")
    corpus = Corpus(name)
    models = Models(corpus, params["networks"], repeatable=True)
    findings = {}
    for network, model in models.usable(models.networks)[0].items():
        from nextgram.report import probe  # torch, only if there is a network

        findings[network] = probe.probe(
            model,
            corpus.model(network, "loss.csv"),
            read_counts(corpus.vocab, models.tokenizer),
            Stream(corpus.tokens, "train", models.tokenizer).read(1000),
        )
    results.write(corpus, "probe", models.tokenizer.fingerprint, {"networks": findings})


if __name__ == "__main__":
    main()
