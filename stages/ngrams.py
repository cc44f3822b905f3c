"""Count the train split's n-grams and turn the counts into probabilities."""

from stages._run import stage

from nextgram.models.ngram.estimate import estimate
from nextgram.params import Params
from nextgram.project.layout import Corpus
from nextgram.runtime import machine, tasks
from nextgram.runtime.errors import note
from nextgram.storage.stamps import Stamp, write_json
from nextgram.tokens.loading import load_tokenizer
from nextgram.tokens.stream import Stream


@stage
def main(params: Params, corpus: Corpus) -> None:
    """Write the tables, and their summary as the model's config."""
    tokenizer = load_tokenizer(corpus.tokenizer)
    train = Stream(corpus.tokens, "train", tokenizer)
    with machine.scratch(f"ngrams-{corpus.name}") as scratch, tasks.runner(scratch) as run:
        summary = estimate(train, tokenizer, params.ngram, corpus.ngrams, scratch, run)
    if params.ngram.max_size is not None:
        from nextgram.models.ngram.fit import prune_folder

        summary = prune_folder(corpus.ngrams, tokenizer, params.ngram.max_size)
    # This file also makes sure of the models folder, which later stages depend on as a whole.
    stamp = Stamp("n-gram summary", tokenizer.lineage)
    write_json(corpus.model("ngram", "config.json"), stamp.header(summary))

    note(", ".join(f"{each.ngrams:,} {each.order}-grams" for each in summary.orders) + ".")
    if fixed := [each for each in summary.orders if each.fallback]:
        orders = ", ".join(str(each.order) for each in fixed)
        amounts = ", ".join(f"{amount:g}" for amount in fixed[0].discounts or ())
        note(f"The counts give no discounts for order {orders}, so those are {amounts}.")


if __name__ == "__main__":
    main()
