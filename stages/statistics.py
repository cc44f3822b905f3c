"""Count what the report says of a corpus: its sizes, its tokens, and leaks into held-out text."""

from stages._run import stage

from nextgram.params import Params
from nextgram.runtime import machine
from nextgram.storage.layout import Corpus
from nextgram.storage.results import write_result
from nextgram.tokens.loading import load_tokenizer
from nextgram.views import charts
from nextgram.views.statistics import statistics


@stage
def main(params: Params, corpus: Corpus) -> None:
    tokenizer = load_tokenizer(corpus.tokenizer)
    with machine.scratch(f"statistics-{corpus.name}") as scratch:
        found = statistics(corpus, tokenizer, scratch)
    drawn = {"zipf": charts.zipf(found.zipf)}
    if found.by_order:
        drawn["by_order"] = charts.by_order(found.by_order)
    write_result(corpus, "statistics", tokenizer.lineage, found, **drawn)


if __name__ == "__main__":
    main()
