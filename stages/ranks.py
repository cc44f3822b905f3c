"""Download the vocabulary of a published tokenizer. The other tokenizers need none."""

from stages._run import begin

from nextgram.storage.layout import RANKS
from nextgram.corpus.download import fetch_output
from nextgram.tokens.params import TokenizeParams
from nextgram.tokens.published import FILES


def main() -> None:
    params, _ = begin()
    fetch_output(FILES.get(TokenizeParams.read(params, "tokenize").tokenizer), RANKS)


if __name__ == "__main__":
    main()
