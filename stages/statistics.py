"""Count what the report says of a corpus: its sizes, its tokens, and leaks into held-out text."""

from stages._run import stage

from pathlib import Path

from nextgram.corpus.download import read_pointer
from nextgram.params import Params
from nextgram.runtime import machine
from nextgram.storage.layout import Corpus
from nextgram.storage.results import write_result
from nextgram.tokens.loading import load_tokenizer
from nextgram.views.statistics import statistics


@stage
def main(params: Params, corpus: Corpus) -> None:
    tokenizer = load_tokenizer(corpus.tokenizer)
    # An edit to the pointer changes the cleaned text's summary, so its title cannot go stale here.
    pointer = read_pointer(Path(params.corpora[corpus.name].source))
    with machine.scratch(f"statistics-{corpus.name}") as scratch:
        found = statistics(corpus, pointer.title if pointer else None, tokenizer, scratch)
    write_result(corpus, "statistics", tokenizer.lineage, found)


if __name__ == "__main__":
    main()
