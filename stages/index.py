"""Index the train split, so that any phrase can be found in it."""

from stages._run import stage

from nextgram.params import Params
from nextgram.phrases.build import build_index
from nextgram.project.layout import Corpus
from nextgram.runtime import machine, tasks
from nextgram.tokens.loading import load_tokenizer
from nextgram.tokens.stream import Stream


@stage
def main(params: Params, corpus: Corpus) -> None:
    train = Stream(corpus.tokens, "train", load_tokenizer(corpus.tokenizer))
    with machine.scratch(f"index-{corpus.name}") as scratch, tasks.runner(scratch) as run:
        build_index(train, corpus.text, corpus.index, run)


if __name__ == "__main__":
    main()
