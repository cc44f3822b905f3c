"""Make a corpus's tokenizer: read a published vocabulary, or learn one from the train split."""

from stages._run import stage

from nextgram.corpus.text import CleanText
from nextgram.params import Params
from nextgram.project.layout import RANKS, Corpus
from nextgram.tokens.learn import make_tokenizer


@stage
def main(params: Params, corpus: Corpus) -> None:
    tokenizer = make_tokenizer(params.tokenize, params.vocab, CleanText(corpus.text), RANKS)
    tokenizer.save(corpus.tokenizer)


if __name__ == "__main__":
    main()
