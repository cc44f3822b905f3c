"""Draw the token and position vectors that the networks start from."""

from stages._run import stage

from nextgram.params import Params
from nextgram.storage.layout import Corpus
from nextgram.tensors.embeddings import Embeddings
from nextgram.tensors.params import EmbeddingFacts
from nextgram.tokens.tokenizer import load_tokenizer


@stage
def main(params: Params, corpus: Corpus) -> None:
    tokenizer, length = load_tokenizer(corpus.tokenizer), params.windows.length
    embeddings = Embeddings.draw(tokenizer.size, length, params.embed)
    facts = EmbeddingFacts(settings=params.embed.settings("embed") | {"windows.length": length})
    embeddings.save(corpus.embeddings, tokenizer.lineage, facts)


if __name__ == "__main__":
    main()
