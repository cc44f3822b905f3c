"""Count the train split's n-grams and turn the counts into probabilities."""

from stages._run import begin

from nextgram.storage import artifact
from nextgram.runtime import machine, tasks
from nextgram.runtime.errors import note
from nextgram.storage.layout import Corpus
from nextgram.models.ngram.estimate import estimate
from nextgram.models.ngram.params import NgramParams
from nextgram.tokens.stream import Stream
from nextgram.tokens.tokenizer import load_tokenizer


def main() -> None:
    params, (name,) = begin("corpus")
    corpus, settings = Corpus(name), NgramParams.read(params, "ngram")
    train = Stream(corpus.tokens, "train", load_tokenizer(corpus.tokenizer))
    with machine.scratch(f"ngrams-{name}") as scratch, tasks.runner(scratch) as run:
        summary = estimate(train, train.tokenizer, settings, corpus.ngrams, scratch, run)
    # This file also makes sure of the models folder, which later stages depend on as a whole.
    artifact.write_json(corpus.model("ngram", "config.json"), summary)

    orders = summary["orders"]
    note(", ".join(f"{entry['ngrams']:,} {entry['order']}-grams" for entry in orders) + ".")
    if few := [str(entry["order"]) for entry in orders if entry.get("fallback")]:
        note(f"The counts give no discounts for order {', '.join(few)}, so those are 0.5, 1, 1.5.")


if __name__ == "__main__":
    main()
