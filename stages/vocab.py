"""List every token with its count in the train split."""

from stages._run import stage

import numpy as np

from nextgram.params import Params
from nextgram.runtime.errors import note
from nextgram.storage.layout import Corpus
from nextgram.tokens.loading import load_tokenizer
from nextgram.tokens.stream import Stream
from nextgram.tokens.vocab import write_vocab


@stage
def main(params: Params, corpus: Corpus) -> None:
    tokenizer = load_tokenizer(corpus.tokenizer)
    seen = write_vocab(Stream(corpus.tokens, "train", tokenizer), corpus.vocab)
    note(f"Train uses {seen:,} of {np.count_nonzero(tokenizer.exists):,} tokens.")


if __name__ == "__main__":
    main()
