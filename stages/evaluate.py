"""Score every model of a corpus on the same held-out text."""

from stages._run import begin

from nextgram.report import results
from nextgram.runtime.errors import note
from nextgram.storage.layout import HELD_OUT, Corpus
from nextgram.evaluation.scores import compare
from nextgram.models.catalog import Models
from nextgram.tokens.stream import Stream


def main() -> None:
    params, (name,) = begin("corpus")
    corpus = Corpus(name)
    models = Models(corpus, params["networks"], repeatable=True)
    usable, reasons = models.usable(models.names)
    streams = [Stream(corpus.tokens, split, models.tokenizer) for split in HELD_OUT]
    scored = {s.split: compare(usable, s.read(), s.size) for s in streams if s.length > 1}
    results.write(corpus, "evaluate", models.tokenizer.fingerprint, {**scored, "left_out": reasons})

    for split, found in scored.items():
        each = (f"{m} {s.get('perplexity', float('inf')):.1f}" for m, s in found["models"].items())
        note(f"Perplexity on {split}: {', '.join(each)}.")


if __name__ == "__main__":
    main()
