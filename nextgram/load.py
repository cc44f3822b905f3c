"""The pipeline's artifacts, for Python programs.

    from nextgram import load

    for inputs, targets in load.dataloader("verdict", batch_size=8):
        vectors = load.embeddings("verdict")(inputs)

Without a corpus, each function takes the first in params.yaml. `rev` names a git revision or an
experiment to read instead of the workspace, and `root` a project other than the current folder's.
If params.yaml or the text has changed since an artifact was built, a StaleWarning says how.
"""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from nextgram.models.catalog import Models
from nextgram.models.interface import Model
from nextgram.models.ngram import tables
from nextgram.project.runs.freshness import staleness
from nextgram.project.runs.run import Run
from nextgram.runtime.errors import UserError as UserError
from nextgram.storage.layout import check_split
from nextgram.storage.settings import Settings
from nextgram.storage.stamps import Stamp
from nextgram.storage.tensor_files import read_array_facts
from nextgram.tensors.params import EmbeddingFacts
from nextgram.tokens.tokenizer import Tokenizer
from nextgram.tokens.vocab import read_vocab

if TYPE_CHECKING:
    from pandas import DataFrame
    from torch import Tensor
    from torch.utils.data import DataLoader

    from nextgram.tensors.embeddings import Embeddings
    from nextgram.tensors.windows import Windows

Root = Path | str | None


class StaleWarning(UserWarning):
    """What was loaded is not what `dvc repro` would build now."""


def _warn_if_stale(run: Run, models: Models, built: Settings) -> None:
    if changes := staleness(run, models.corpus, models.tokenizer, built):
        warnings.warn(changes, StaleWarning, stacklevel=3)


def tokenizer(corpus: str | None = None, *, rev: str | None = None, root: Root = None) -> Tokenizer:
    """Has `encode`, `decode`, and `context`, which reads a prompt as the corpus was read."""
    with Run(rev, root) as run:
        models = run.models(corpus)
        _warn_if_stale(run, models, {})
        return models.tokenizer


def vocab(corpus: str | None = None, *, rev: str | None = None, root: Root = None) -> "DataFrame":
    """Columns `id`, `token`, `bytes` and `count`."""
    with Run(rev, root) as run:
        models = run.models(corpus)
        table = read_vocab(models.corpus.vocab, models.tokenizer)
        _warn_if_stale(run, models, {})
    return table.to_pandas()


def ngrams(
    corpus: str | None = None,
    order: int | None = None,
    *,
    rev: str | None = None,
    root: Root = None,
) -> "DataFrame":
    """The table of one order, by default the highest, with its tokens decoded as `text`."""
    import pyarrow.compute as pc

    with Run(rev, root) as run:
        models = run.models(corpus)
        counts, words = models.ngram, models.tokenizer
        _warn_if_stale(run, models, counts.settings)
        order = counts.checked_order(order)
        shards = tables.shards_of(order, counts.facts)
        table = pa.concat_tables(pa.table(counts.read(order, shard)) for shard in shards)
    labels = pa.array(
        [words.label(i) if real else "" for i, real in enumerate(words.exists)], pa.large_string()
    )
    gap = pa.scalar("" if words.unknown is None else " ", pa.large_string())
    text = pc.binary_join_element_wise(
        *(labels.take(table[c]) for c in tables.token_columns(order)), gap
    )
    frame: DataFrame = table.append_column("text", text).to_pandas()
    return frame.drop(columns="suffix", errors="ignore")


def windows(
    corpus: str | None = None, split: str = "train", *, rev: str | None = None, root: Root = None
) -> "Windows":
    """A torch Dataset of int64 input and target pairs."""
    from nextgram.tensors.windows import Windows

    with Run(rev, root) as run:
        models = run.models(corpus)
        found = Windows(models.corpus.windows(check_split(split)), models.tokenizer.lineage)
        _warn_if_stale(run, models, found.facts.settings)
    return found


def dataloader(
    corpus: str | None = None,
    split: str = "train",
    batch_size: int = 8,
    *,
    shuffle: bool | None = None,
    seed: int = 123,
    drop_last: bool = False,
    workers: int = 0,
    rev: str | None = None,
    root: Root = None,
) -> "DataLoader[tuple[Tensor, Tensor]]":
    """Batches of windows. Unless `shuffle` says otherwise, only train is shuffled."""
    shuffle = split == "train" if shuffle is None else shuffle
    return windows(corpus, split, rev=rev, root=root).loader(
        batch_size, shuffle, seed, drop_last, workers
    )


def embeddings(
    corpus: str | None = None,
    model: str | None = None,
    *,
    rev: str | None = None,
    root: Root = None,
) -> "Embeddings":
    """A module that adds token and position vectors: the seeded ones, or a network's trained."""
    from nextgram.tensors.embeddings import Embeddings

    with Run(rev, root) as run:
        models = run.models(corpus)
        lineage = models.tokenizer.lineage
        if model is None:
            path = models.corpus.embeddings
            built = read_array_facts(path, Stamp("embeddings", lineage), EmbeddingFacts).settings
            found = Embeddings.load(path, lineage)
        else:
            found = Embeddings.of(models.trained_embeddings(models.network_name(model)))
            built = models.config(model).settings(model)
        _warn_if_stale(run, models, built)
    return found


def model(
    corpus: str | None = None, model: str = "ngram", *, rev: str | None = None, root: Root = None
) -> Model:
    """Has `next_token` and `log_probs`, whichever kind it is, and the `settings` that built it."""
    with Run(rev, root) as run:
        models = run.models(corpus)
        found = models[model]
        _warn_if_stale(run, models, found.settings)
    return found
