"""Opening an exported model, which may come from a stranger.

Its files are JSON, Parquet and safetensors, so none can run code. No path in them is followed, and
no link, so nothing outside the folder is read.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from nextgram.api.manifest import (
    MANIFEST,
    PUBLISHED,
    WORD_JOINS,
    Manifest,
    damaged,
    not_plain,
    paths_in,
    read_manifest,
)
from nextgram.api.text_model import TextModel
from nextgram.corpus.download import sha256
from nextgram.generation.params import Sampling
from nextgram.generation.whole_words import WordJoins
from nextgram.models.catalog import Models
from nextgram.models.interface import Model
from nextgram.models.neural.config import NetworkConfig
from nextgram.models.neural.params import PretrainedParams
from nextgram.params import network_names
from nextgram.runtime.errors import UserError, explain


@dataclass(frozen=True)
class FolderOrigin:
    """All that an export keeps of its project."""

    defaults: Sampling
    joins: WordJoins | None

    def sampling(self) -> Sampling:
        """The project's `generate` section, as it was."""
        return self.defaults

    def train(self) -> WordJoins | None:
        """How train spells its words. The text itself stayed behind."""
        return self.joins


class _ExportedModels(Models):
    """A pretrained network's weights come from the folder, wherever its config says they are."""

    def config(self, network: str) -> NetworkConfig:
        config = super().config(network)
        if not isinstance(config.chosen(network), PretrainedParams):
            return config
        inside = {"model": str(self.corpus.model(network, PUBLISHED))}
        return config.model_copy(update={"params": config.params | inside})

    def _load_network(self, name: str) -> Model:
        config = self.config(name)  # may spare loading torch
        from nextgram.models.neural.language_model import NetworkModel

        model = NetworkModel.load(self.corpus, name, self.tokenizer, config)
        model.summary = super().config(name).chosen(name).summary()
        return model


def _plain_files(folder: Path, under: Path) -> Iterator[str]:
    """Every file but the hidden ones, such as .git, which nothing opens."""
    for path in sorted(under.glob("[!.]*")):
        if path.is_symlink() or not (path.is_dir() or path.is_file()):
            raise not_plain(folder, path)
        if path.is_dir():
            yield from _plain_files(folder, path)
        else:
            yield path.relative_to(folder).as_posix()


def _check_files(folder: Path, manifest: Manifest) -> None:
    present = set(_plain_files(folder, folder))
    for name, digest in manifest.files.items():
        if name not in present:
            raise damaged(folder, f"{name:.200} is missing")
        if sha256(folder / name) != digest:
            raise damaged(folder, f"{name} does not have the sha256 that {MANIFEST} gives")


def _load(folder: Path, manifest: Manifest) -> TextModel:
    networks = network_names({"networks": manifest.networks})  # which lets no path pass for a name
    inner = _ExportedModels(paths_in(folder), networks)[manifest.model]
    joins = None
    if WORD_JOINS in manifest.files:
        joins = WordJoins.load(folder / WORD_JOINS, inner.tokenizer)
    model = TextModel(manifest.model, inner, FolderOrigin(manifest.sampling, joins))
    model.generate("a", max_tokens=1)  # so that parts which do not fit show now, and not later
    return model


def open_exported(folder: Path) -> TextModel:
    """The model in a folder, once every file has been checked."""
    folder = folder.expanduser().resolve()
    manifest = read_manifest(folder)
    _check_files(folder, manifest)
    try:
        return _load(folder, manifest)
    except UserError as error:  # whose remedy is for a project
        raise damaged(folder, error.cause.removesuffix(".")) from None
    except Exception as error:  # the hashes fit, so someone has written these files by hand
        if explain(error):
            raise
        raise damaged(folder, "its files do not fit together") from error
