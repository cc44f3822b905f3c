"""Checking all of params.yaml at once, so that a late stage's mistake stops the first stage."""

from pathlib import Path
from typing import Any

from nextgram.runtime import machine
from nextgram.runtime.errors import UserError
from nextgram.storage.settings import Section, read_yaml, unknown_name
from nextgram.corpus.params import CleanParams, SplitParams, read_corpora
from nextgram.models.mixture import MixtureParams
from nextgram.models.neural.params import NETWORKS, TrainParams
from nextgram.models.ngram.params import NgramParams
from nextgram.generation.sampler import GenerateParams
from nextgram.tensors.params import EmbedParams, WindowParams
from nextgram.tokens.params import TokenizeParams, VocabParams

SECTIONS: dict[str, type[Section]] = {
    "clean": CleanParams,
    "split": SplitParams,
    "tokenize": TokenizeParams,
    "vocab": VocabParams,
    "ngram": NgramParams,
    "windows": WindowParams,
    "embed": EmbedParams,
    "train": TrainParams,
    **NETWORKS,
    "mixture": MixtureParams,
    "generate": GenerateParams,
}


def checked_params(path: Path) -> dict[str, Any]:
    params = read_yaml(path)
    allowed = ["corpora", "networks", *SECTIONS]
    for key in params:
        if key not in allowed:
            raise UserError(f"{key} is not a section of params.yaml. {unknown_name(key, allowed)}")
    read_corpora(params)
    for key, section in SECTIONS.items():
        section.read(params, key)

    networks = params.get("networks")
    known = isinstance(networks, list) and [name for name in NETWORKS if name in networks]
    if known is False or len(known) != len(networks or []):
        raise UserError(
            f"networks is {networks!r}. It must be a list of {' and '.join(NETWORKS)}, "
            "each at most once, or []."
        )
    dim, heads = params["embed"]["dim"], params["transformer"]["heads"]
    if "transformer" in known and dim % heads:
        raise UserError(
            f"transformer.heads is {heads}. It must divide embed.dim, which is {dim}, "
            "because each head takes an equal slice of the vector."
        )
    machine.memory()
    machine.workers()
    return params


def check_device(params: dict[str, Any]) -> None:
    settings = TrainParams.read(params, "train")
    if params["networks"] and settings.device != "cpu":
        from nextgram.models.neural.train import set_up

        set_up(settings)
