"""Reading a network's token vectors from a project's artifacts."""

from nextgram.evaluation.embeddings import TokenSpace, WordSpaces
from nextgram.models.catalog import Models
from nextgram.storage.disk import ArtifactError
from nextgram.storage.stamps import Stamp
from nextgram.storage.tensor_files import read_array_facts, read_arrays
from nextgram.tensors.params import EmbeddingFacts
from nextgram.tokens.vocab import read_counts


def trained_space(models: Models, network: str) -> TokenSpace:
    """The token vectors that a network has learned."""
    tokenizer, arrays = models.tokenizer, models.trained_embeddings(network)
    return TokenSpace(tokenizer, arrays["token"], read_counts(models.corpus.vocab, tokenizer))


def word_spaces(models: Models, network: str) -> WordSpaces:
    """Those, and the random ones that it started from."""
    config, after = models.config(network), trained_space(models, network)
    if config.reference:
        return WordSpaces(network, None, after)
    built = config.settings(network)
    path, stamp = models.corpus.embeddings, Stamp("embeddings", models.tokenizer.lineage)
    for key, drawn_with in read_array_facts(path, stamp, EmbeddingFacts).settings.items():
        if key.startswith("embed.") and built.get(key, drawn_with) != drawn_with:
            raise ArtifactError(
                f"{path} was drawn with {key}={drawn_with}, and the network started from "
                f"{built[key]}."
            )
    before = TokenSpace(models.tokenizer, read_arrays(path, stamp)["token"], after.counts)
    return WordSpaces(network, before, after)
