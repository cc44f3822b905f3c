"""A few pictures of a network on its way through training. They are read without torch.

Whole weights would be large, so a frame keeps only what there is to see: the loss on a short
passage, one sample, and the nearest neighbours of the most frequent tokens.
"""

from pathlib import Path
from typing import NamedTuple, Self

from nextgram.storage.arrays import Array
from nextgram.storage.disk import replacing
from nextgram.storage.folder import ModelFolder
from nextgram.storage.stamps import Lineage, Stamp
from nextgram.storage.tensor_files import read_arrays, write_arrays

TIMELINE = "timeline.safetensors"


class Timeline(NamedTuple):
    """The frames so far. Tokens are the tokenizer's ids."""

    planned: Array  # [all frames] the step of each, of which the first is 0
    words: Array  # [words] whose neighbours are kept, the most frequent first
    losses: Array  # [frames] in nats, on the start of valid, or without that of train
    samples: Array  # [frames, time]
    neighbors: Array  # [frames, words, nearest]
    similarities: Array  # [frames, words, nearest]

    @classmethod
    def read(cls, path: Path, lineage: Lineage) -> Self | None:
        """None for a network that has no timeline."""
        arrays = read_arrays(path, Stamp("timeline", lineage))
        return cls(**arrays) if arrays else None


def write_timeline(path: Path, lineage: Lineage, timeline: Timeline | None) -> None:
    """Replace the file only once it is whole, since the explorer may be reading it."""
    with replacing(path) as staged:
        write_arrays(staged, timeline._asdict() if timeline else {}, Stamp("timeline", lineage))


def stored_timeline(folder: ModelFolder, name: str, lineage: Lineage) -> Timeline | None:
    """That of the trained network of this name, if it was saved with one."""
    if not folder.has(f"models/{name}/{TIMELINE}"):
        return None
    return Timeline.read(folder.model(name, TIMELINE), lineage)
