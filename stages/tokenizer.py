"""Make a corpus's tokenizer: read a published vocabulary, or learn one from the train split."""

from stages._run import stage

from pathlib import Path

from nextgram.corpus.text import CleanText
from nextgram.params import Params
from nextgram.project.layout import RANKS, Corpus
from nextgram.project.pipeline.word_list import located
from nextgram.tokens.learn import make_tokenizer


@stage
def main(params: Params, corpus: Corpus) -> None:
    vocab = located(params.vocab, Path())
    tokenizer = make_tokenizer(params.tokenize, vocab, CleanText(corpus.text), RANKS)
    tokenizer.save(corpus.tokenizer)


if __name__ == "__main__":
    main()
