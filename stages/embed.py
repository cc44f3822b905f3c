"""Draw the token and position vectors that the networks start from."""

from stages._run import stage

from nextgram.params import Params
from nextgram.project.layout import Corpus
from nextgram.runtime.errors import note
from nextgram.tensors.embeddings import Embeddings
from nextgram.tensors.params import EmbeddingMetadata
from nextgram.tokens.loading import load_tokenizer
from nextgram.tokens.vocab import read_counts


@stage
def main(params: Params, corpus: Corpus) -> None:
    tokenizer, length = load_tokenizer(corpus.tokenizer), params.windows.length
    counts = read_counts(corpus.vocab, tokenizer)
    embeddings = Embeddings.for_text(counts, length, params.embed, params.train.effort)
    dim = embeddings.token.embedding_dim
    note(f"Embeddings: {tokenizer.size:,} tokens and {length:,} positions, with dim={dim}.")
    metadata = EmbeddingMetadata(
        settings=params.embed.settings("embed") | {"windows.length": length}
    )
    embeddings.save(corpus.embeddings, tokenizer.lineage, metadata)


if __name__ == "__main__":
    main()
