"""Download the vocabulary of a published tokenizer. The other tokenizers need none."""

from stages._run import stage

from nextgram.params import Params
from nextgram.project.layout import RANKS
from nextgram.project.texts.snapshots import fill_raw_folder
from nextgram.tokens.published import FILES


@stage
def main(params: Params) -> None:
    fill_raw_folder(FILES.get(params.tokenize.tokenizer), RANKS)


if __name__ == "__main__":
    main()
