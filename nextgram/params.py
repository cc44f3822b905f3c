"""All of params.yaml as one typed tree. A missing key or section takes its default.

Each section's keys, limits and defaults are in its class, beside the code that they steer. So a
stage depends on the sections that it reads, and on no others.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_type_hints

from nextgram.corpus.params import CleanParams, CorpusParams, SplitParams, read_corpora
from nextgram.generation.params import GenerateParams
from nextgram.models.neural.params import NetworkParams, TrainParams
from nextgram.models.ngram.params import NgramParams
from nextgram.models.params import MixtureParams
from nextgram.models.registry import KINDS, PRESETS
from nextgram.runtime.errors import UserError
from nextgram.storage.settings import Section, Settings, flatten, read_yaml, unknown_name
from nextgram.tensors.params import EmbedParams, WindowParams
from nextgram.tokens.params import TokenizeParams, VocabParams

DEFAULT_NETWORKS = ["rnn", "transformer"]


@dataclass(frozen=True)
class Params:
    """The checked settings. Each field is the section of its name."""

    corpora: dict[str, CorpusParams]
    clean: CleanParams
    split: SplitParams
    tokenize: TokenizeParams
    vocab: VocabParams
    ngram: NgramParams
    windows: WindowParams
    embed: EmbedParams
    train: TrainParams
    mixture: MixtureParams
    generate: GenerateParams
    networks: dict[str, NetworkParams]  # the section of each name that `networks` lists

    def tree(self) -> dict[str, Any]:
        """Plain values, laid out as params.yaml is, with every default filled in."""
        corpora = {name: each.model_dump(mode="json") for name, each in self.corpora.items()}
        sections = {key: getattr(self, key) for key in SECTIONS} | self.networks
        values = {key: section.model_dump(mode="json") for key, section in sections.items()}
        return {"corpora": corpora, "networks": list(self.networks), **values}

    def settings(self) -> Settings:
        """Every value by its dotted key."""
        return flatten(self.tree())


SECTIONS: dict[str, type[Section]] = {
    key: section
    for key, section in get_type_hints(Params).items()
    if key not in ("corpora", "networks")
}
# A network's name is also a section's, a folder's and a key among the metrics.
TAKEN = ("corpora", "networks", *SECTIONS, "cache", "held_out")


def network_names(values: dict[str, Any]) -> list[str]:
    """The list under `networks`."""
    names = values.get("networks", DEFAULT_NETWORKS)
    if not isinstance(names, list) or len(set(map(str, names))) != len(names):
        raise UserError(
            f"networks is {names!r}.",
            "It must be a list such as [rnn, transformer], with each name at most once, or [].",
        )
    for name in names:
        plain = isinstance(name, str) and re.fullmatch(r"[a-z][a-z0-9_]{0,63}", name)
        if not plain or name in TAKEN:
            raise UserError(
                f"{name!r} cannot name a network.",
                "Use lower-case ASCII letters, digits and _, starting with a letter, and none of "
                f"{', '.join(TAKEN)}.",
            )
    return names


def _network(name: str, section: object) -> NetworkParams:
    """A network's section. Its `kind` defaults to its name."""
    if section is not None and not isinstance(section, dict):
        return NetworkParams.parse(section, name)  # which says what is wrong
    values = {"kind": name, **PRESETS.get(name, {}), **(section or {})}
    kind = str(values["kind"])
    if kind not in KINDS:
        raise UserError(
            f"{kind!r} is not a kind of network.",
            f"{unknown_name(kind, [*KINDS, *PRESETS])} A network of another name needs a section "
            f"of that name, whose `kind` is one of {', '.join(KINDS)}.",
        )
    return KINDS[kind].params_class().parse(values, name)


def _is_network(key: str, section: object) -> bool:
    has_kind = isinstance(section, dict) and str(section.get("kind")) in KINDS
    return key in KINDS or key in PRESETS or (has_kind and key not in TAKEN)


def own_sections(values: dict[str, Any]) -> list[str]:
    """The top-level keys that are not nextgram's. A project may have them for its own stages."""
    ours = {"corpora", "networks", *SECTIONS, *network_names(values)}
    return [key for key in values if key not in ours and not _is_network(key, values[key])]


def require_no_misspelt_section(values: dict[str, Any], listed: Iterable[str]) -> None:
    """Refuse a section that is named almost as one of ours, unless a stage has `listed` it."""
    known = ["corpora", "networks", *SECTIONS, *KINDS, *PRESETS, *network_names(values)]
    in_use = {key.partition(".")[0] for key in listed}
    for key in own_sections(values):
        near = get_close_matches(str(key).lower(), known, 1, cutoff=0.7)
        if near and key not in in_use:
            raise UserError(
                f"{key} is not a section of params.yaml.",
                f"Did you mean {near[0]}? If it is your own, list it under a stage's `params`.",
            )


def parse_params(values: dict[str, Any]) -> Params:
    """Check every section of ours, so that a late stage's mistake shows before the first runs."""
    names = network_names(values)
    for key, section in values.items():
        if _is_network(key, section):
            _network(key, section)  # checked, even if `networks` leaves it out for now
    sections: dict[str, Any] = {
        key: section.parse(values.get(key), key) for key, section in SECTIONS.items()
    }
    networks = {name: _network(name, values.get(name)) for name in names}
    params = Params(corpora=read_corpora(values), networks=networks, **sections)
    for name, network in networks.items():
        network.check(name, params.tokenize, params.embed)
    return params


def read_params(path: Path) -> Params:
    """Read and check a params file."""
    return parse_params(read_yaml(path))
