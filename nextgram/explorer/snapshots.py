"""The loaded artifacts that requests share, for as long as the project's files stay as they are.

The pipeline may run while the explorer does. Then everything that was loaded is let go at once, so
that no answer joins an old tokenizer or model with a new one.
"""

import hashlib
import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from threading import Condition, Lock, RLock

from cachetools import LRUCache, cachedmethod

from nextgram.corpus.text import CleanText
from nextgram.evaluation.embeddings import WordSpaces, word_spaces
from nextgram.evaluation.examples import example_sentences
from nextgram.models.interface import Model
from nextgram.phrases.index import PhraseIndex
from nextgram.project.layout import PARAMS
from nextgram.project.runs import provenance
from nextgram.project.runs.models import CorpusModels
from nextgram.project.runs.run import Run
from nextgram.project.runs.tokenizers import at_hand
from nextgram.runtime.errors import UserError
from nextgram.storage.settings import Settings

WATCHED = ("artifacts", "data/text", "data/tokens")
KEPT = 4  # runs, and corpora of runs, in memory


class _SharedRun(Run):
    """A run that threads may read together. Only one at a time copies files out of DVC's cache."""

    _copying = RLock()

    def locate(self, path: str) -> Path:
        if self.rev is None:
            return super().locate(path)
        with self._copying:
            return super().locate(path)


class LoadedCorpus:
    """One corpus of one run. Each model is loaded when it is first asked for."""

    def __init__(self, run: Run, models: CorpusModels) -> None:
        self.run, self.models, self.tokenizer = run, models, models.tokenizer
        # A model keeps caches and hooks, so it serves one thread at a time. Others need not wait.
        self._locks = {name: RLock() for name in models.names}
        self._spaces: dict[str, WordSpaces] = {}
        self._checked = 0  # how many of a past run's files are known to be its own
        self._refuse_leftovers()

    @cached_property
    def index(self) -> PhraseIndex:
        """The training text, to search in."""
        return PhraseIndex(self.models.corpus.index, self.tokenizer)

    @cached_property
    def examples(self) -> list[str]:
        """Sentences to begin with."""
        text = CleanText(self.models.corpus.text, self.tokenizer.lineage)
        with self.using("ngram") as model:
            return example_sentences(text, self.index, model)

    @cached_property
    def tokenizers(self) -> list[str]:
        """The names of the tokenizers that need no download."""
        return at_hand(self.run)

    def _refuse_leftovers(self) -> None:
        """An experiment that stopped early holds artifacts of the run before it."""
        if self.run.rev is not None and self._checked != (opened := len(self.run.opened)):
            provenance.changes(self.run)
            self._checked = opened

    def _load(self, name: str) -> Model:
        with self._locks[self.models.checked(name)]:
            return self.models[name]

    @contextmanager
    def using(
        self, name: str, order: float | None = None, smoothing: str | None = None
    ) -> Iterator[Model]:
        """A model for this thread alone. `order` and `smoothing` are for the n-gram model."""
        parts = [name]
        if name == "mixture":  # its parts may be in use alone, and must not be loaded twice
            parts = self._mixed()
            for part in parts:
                self._load(part)
        model = self._load(name)
        if name == "ngram":
            model = self.models.counted(order, smoothing)
        self._refuse_leftovers()
        with ExitStack() as held:
            for part in parts:
                held.enter_context(self._locks[part])
            yield model

    def _mixed(self) -> list[str]:
        """The mixture's parts: the n-gram model and the networks that learned from train alone."""
        left_out = self.models.left_out()
        trained = [name for name in self.models.networks if name not in left_out]
        return ["ngram", *(name for name in trained if not self.models.config(name).reference)]

    def spaces(self, network: str) -> WordSpaces:
        """A network's embeddings, before and after training."""
        with self._locks[self.models.network_name(network)]:
            if network not in self._spaces:
                spaces = word_spaces(network, self.models.network(network))
                self._refuse_leftovers()
                self._spaces[network] = spaces
            return self._spaces[network]

    def _open_every_model(self) -> None:
        """Open as much of each as tells which stages built it."""
        with suppress(UserError):
            self._load("ngram")
        for name in self.models.networks:
            with suppress(UserError):
                self.models.config(name)
        with suppress(UserError):
            self.models.mixture_config()

    def built_with(self) -> Settings:
        """The params that built the models which exist, whatever params.yaml says now."""
        self._open_every_model()
        return provenance.built_with(self.run)

    def out_of_date(self) -> str | None:
        """What has changed since the models that exist were built."""
        self._open_every_model()
        return provenance.out_of_date(self.run)


class Snapshot:
    """The project's runs, as long as its files have this `version`."""

    def __init__(self, root: Path, version: str) -> None:
        self.root, self.version = root, version
        self._runs: LRUCache[object, Run] = LRUCache(KEPT)
        self._corpora: LRUCache[object, LoadedCorpus] = LRUCache(KEPT)
        self._loading = Condition()  # threads that want the same thing wait for the first

    @cachedmethod(lambda self: self._runs, condition=lambda self: self._loading)
    def run(self, rev: str | None, commit: str | None = None) -> Run:
        """A past run, or the workspace. `commit` tells apart experiments that had one name."""
        run = _SharedRun(rev, self.root)
        if commit:
            run.commit = commit
        return run

    def corpus(self, run: Run, corpus: str | None) -> LoadedCorpus:
        """The named corpus of a run, or its first."""
        return self._corpus(run, run.corpus(corpus).name)

    @cachedmethod(lambda self: self._corpora, condition=lambda self: self._loading)
    def _corpus(self, run: Run, corpus: str) -> LoadedCorpus:
        return LoadedCorpus(run, run.models(corpus))


def files_version(root: Path) -> str:
    """A value that changes whenever params.yaml or an artifact does. It reads no content."""
    paths = [str(root / PARAMS), str(root / "dvc.lock")]
    for watched in WATCHED:
        for folder, _, names in os.walk(root / watched):
            paths += [f"{folder}/{name}" for name in names]
    marks = []
    for path in sorted(paths):
        with suppress(FileNotFoundError):  # DVC deletes a stage's outputs before it runs
            status = os.stat(path)  # noqa: PTH116  (each request does this, and Path is slower)
            marks.append((path, status.st_size, status.st_mtime_ns, status.st_ino))
    return hashlib.sha256(ascii(marks).encode()).hexdigest()[:12]


class Watcher:
    """Gives the snapshot that fits the files as they are now. A past run, `rev`, never changes."""

    def __init__(self, root: Path, rev: str | None) -> None:
        self.root, self.rev = root, rev
        self._start = secrets.token_hex(4)  # so that an open page tells this explorer from the last
        self._snapshot, self._lock = Snapshot(root, self._start), Lock()

    def current(self) -> Snapshot:
        """The last snapshot, or a new one if any file has changed since."""
        with self._lock:
            version = self._start + (files_version(self.root) if self.rev is None else "")
            if version != self._snapshot.version:
                self._snapshot = Snapshot(self.root, version)
            return self._snapshot
