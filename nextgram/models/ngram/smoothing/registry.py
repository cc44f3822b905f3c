"""The smoothing methods. To add one, write its module and give it a line in METHODS."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nextgram.models.ngram.smoothing.method import Smoothing

# The classes are named, not imported, so that reading params.yaml does not wait for NumPy.
METHODS = {
    "mle": "nextgram.models.ngram.smoothing.mle:MaximumLikelihood",
    "add_k": "nextgram.models.ngram.smoothing.add_k:AddK",
    "witten_bell": "nextgram.models.ngram.smoothing.witten_bell:WittenBell",
    "kneser_ney": "nextgram.models.ngram.smoothing.kneser_ney:KneserNey",
}


def method_named(name: str) -> "type[Smoothing]":
    """The class behind a value of `ngram.smoothing`."""
    return resolve_name(METHODS[name])


def smoothed_methods() -> list[str]:
    """The names of the methods that give every token some probability."""
    return [name for name in METHODS if method_named(name).smoothed]
