"""A network's config file, which can be read without loading torch."""

from nextgram.storage import artifact
from nextgram.storage.artifact import Json
from nextgram.runtime.errors import UserError
from nextgram.storage.layout import Corpus
from nextgram.tokens.tokenizer import Tokenizer


class UntrainedError(UserError):
    """The corpus was too small for this model."""


def read_config(corpus: Corpus, name: str, tokenizer: Tokenizer) -> Json:
    config = artifact.read_json(corpus.model(name, "config.json"), "network", tokenizer.fingerprint)
    if "untrained" in config:
        raise UntrainedError(f"The {name} was not trained: {config['untrained']}.")
    return config
