"""The kinds of network. To add one, write its module and give it a line in KINDS."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, NamedTuple

from nextgram.models.neural.params import NetworkParams

if TYPE_CHECKING:
    from nextgram.models.neural.network import Network


class Kind(NamedTuple):
    """A kind's classes are named, not imported, because importing torch takes seconds."""

    title: str
    params: str  # "module:Class"
    network: str

    def params_class(self) -> type[NetworkParams]:
        """The keys of its section in params.yaml."""
        return resolve_name(self.params)

    def network_class(self) -> "type[Network]":
        """The torch module."""
        return resolve_name(self.network)


KINDS = {
    "rnn": Kind("RNN", "nextgram.models.neural.params:RnnParams", "nextgram.models.neural.rnn:Rnn"),
    "transformer": Kind(
        "transformer",
        "nextgram.models.neural.params:TransformerParams",
        "nextgram.models.neural.transformer:Transformer",
    ),
}


def title(name: str) -> str:
    """What a sentence calls the model of this name."""
    if name in KINDS:
        return KINDS[name].title
    return "n-gram model" if name == "ngram" else name
