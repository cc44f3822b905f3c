"""Download the vocabulary of a published tokenizer. The other tokenizers need none."""

from stages._run import stage

from nextgram.corpus.download import fetch_output
from nextgram.params import Params
from nextgram.storage.layout import RANKS
from nextgram.tokens.published import FILES


@stage
def main(params: Params) -> None:
    fetch_output(FILES.get(params.tokenize.tokenizer), RANKS)


if __name__ == "__main__":
    main()
