"""Turn a corpus's documents into token ids."""

from stages._run import begin

from nextgram.base import machine, tasks
from nextgram.base.errors import note
from nextgram.base.layout import Corpus
from nextgram.tokenizing.encode import encode_corpus


def main() -> None:
    _, (name,) = begin("corpus")
    corpus = Corpus(name)
    with machine.scratch(f"tokenize-{name}") as scratch, tasks.runner(scratch) as run:
        count = encode_corpus(corpus.text, corpus.tokenizer, corpus.tokens, run)
    note(f"{count:,} tokens.")


if __name__ == "__main__":
    main()
