"""Draw the token and position vectors that the networks start from."""

from stages._run import begin

from nextgram.storage.layout import Corpus
from nextgram.tensors.embeddings import Embeddings
from nextgram.tensors.params import EmbedParams, WindowParams
from nextgram.tokens.tokenizer import load_tokenizer


def main() -> None:
    params, (name,) = begin("corpus")
    corpus, length = Corpus(name), WindowParams.read(params, "windows").length
    tokenizer = load_tokenizer(corpus.tokenizer)
    embeddings = Embeddings.draw(tokenizer.size, length, EmbedParams.read(params, "embed"))
    embeddings.save(corpus.embeddings, tokenizer.fingerprint)


if __name__ == "__main__":
    main()
