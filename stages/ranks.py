"""Download the vocabulary of a published tokenizer. The other tokenizers need none."""

from stages._run import begin

from nextgram.base import artifact, machine
from nextgram.base.layout import RANKS
from nextgram.download import fetch
from nextgram.tokens.params import TokenizeParams
from nextgram.tokens.published import FILES


def main() -> None:
    params, _ = begin()
    if pointer := FILES.get(TokenizeParams.read(params, "tokenize").tokenizer):
        with machine.scratch("ranks") as scratch:
            fetch(pointer, RANKS, scratch)
    artifact.write_json(
        RANKS / "_origin.json", pointer.model_dump() if pointer else {"local": True}
    )


if __name__ == "__main__":
    main()
