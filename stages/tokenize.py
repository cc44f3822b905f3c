"""Turn a corpus's documents into token ids."""

from stages._run import stage

from nextgram.params import Params
from nextgram.project.layout import Corpus
from nextgram.runtime import machine, tasks
from nextgram.runtime.errors import note
from nextgram.tokens.encode import encode_corpus


@stage
def main(params: Params, corpus: Corpus) -> None:
    with machine.scratch(f"tokenize-{corpus.name}") as scratch, tasks.runner(scratch) as run:
        count = encode_corpus(corpus.text, corpus.tokenizer, corpus.tokens, run)
    note(f"{count:,} tokens.")


if __name__ == "__main__":
    main()
