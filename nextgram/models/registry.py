"""The kinds of network. To add one, write its module and give it a line in KINDS."""

from pkgutil import resolve_name
from typing import Any, NamedTuple

from nextgram.models.neural.params import NetworkParams


class Kind(NamedTuple):
    """A kind's classes are named as "module:Class", because importing torch takes seconds."""

    title: str
    network: str
    params: str = "nextgram.models.neural.params:FromScratchParams"

    def params_class(self) -> type[NetworkParams]:
        """The keys of its section in params.yaml."""
        return resolve_name(self.params)

    def network_class(self) -> Any:
        """The subclass of Network, which takes an instance of `params_class`."""
        return resolve_name(self.network)


KINDS = {
    "rnn": Kind("RNN", "nextgram.models.neural.rnn:Rnn", "nextgram.models.neural.params:RnnParams"),
    "transformer": Kind(
        "transformer",
        "nextgram.models.neural.transformer:Transformer",
        "nextgram.models.neural.params:TransformerParams",
    ),
    "pretrained": Kind(
        "pretrained model",
        "nextgram.models.neural.pretrained:Pretrained",
        "nextgram.models.neural.params:PretrainedParams",
    ),
}
# Names that need no section in params.yaml, besides the kinds' own.
PRESETS = {
    "gpt2": {"kind": "pretrained", "model": "openai-community/gpt2"},
    "distilgpt2": {"kind": "pretrained", "model": "distilbert/distilgpt2"},
}


def title(name: str) -> str:
    """What a sentence calls the model of this name."""
    if name in KINDS:
        return KINDS[name].title
    return "n-gram model" if name == "ngram" else name
