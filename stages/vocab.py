"""List every token with its count in the train split."""

from stages._run import stage

import numpy as np

from nextgram.params import Params
from nextgram.project.layout import Corpus
from nextgram.runtime.errors import note
from nextgram.tokens.loading import load_tokenizer
from nextgram.tokens.stream import Stream
from nextgram.tokens.vocab import count_tokens, write_vocab


@stage
def main(params: Params, corpus: Corpus) -> None:
    tokenizer = load_tokenizer(corpus.tokenizer)
    counts = count_tokens(Stream(corpus.tokens, "train", tokenizer))
    write_vocab(tokenizer, counts, corpus.vocab)
    note(f"Train uses {np.count_nonzero(counts):,} of {tokenizer.exists.sum():,} tokens.")


if __name__ == "__main__":
    main()
