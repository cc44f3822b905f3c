"""Make a corpus's tokenizer: read a published vocabulary, or learn one from the train split."""

from stages._run import begin

from nextgram.storage.layout import RANKS, Corpus
from nextgram.tokens.learn import make_tokenizer
from nextgram.tokens.params import TokenizeParams, VocabParams


def main() -> None:
    params, (name,) = begin("corpus")
    corpus = Corpus(name)
    settings = TokenizeParams.read(params, "tokenize"), VocabParams.read(params, "vocab")
    make_tokenizer(*settings, corpus.text, RANKS).save(corpus.tokenizer)


if __name__ == "__main__":
    main()
