"""Another n-gram model of a corpus at once, with no pipeline run.

It is the pipeline's own estimation, written to the system's temporary folder instead of the
project. So the probabilities are the pipeline's, and a corpus may be larger than memory here too.
"""

import math
import shutil
import tempfile
import threading
import weakref
from pathlib import Path

import numpy as np
from cachetools import LRUCache, cachedmethod

from nextgram.models.ngram.estimate import estimate
from nextgram.models.ngram.evidence import CountModel
from nextgram.models.ngram.infinigram import TABLE_ORDER, InfiniGram
from nextgram.models.ngram.params import NgramParams, checked_order, checked_smoothing
from nextgram.models.ngram.query import NgramModel
from nextgram.models.ngram.smoothing.registry import method_named
from nextgram.phrases.index import PhraseIndex
from nextgram.runtime import machine
from nextgram.runtime.tasks import run_here
from nextgram.storage.layout import PARAMS, Corpus
from nextgram.storage.settings import read_yaml
from nextgram.tokens.stream import Stream

MOST_KEPT = 40  # models, of which a large corpus keeps fewer
BYTES_PER_TOKEN = 400  # of train: about what a model of a high order takes, on disk and loaded


class Recounter:
    """Makes variants of the model that the pipeline `built` for a corpus."""

    def __init__(self, corpus: Corpus, built: NgramModel) -> None:
        self.corpus, self.built, self.tokenizer = corpus, built, built.tokenizer
        self._train = Stream(corpus.tokens, "train", self.tokenizer)
        room = machine.memory() // (BYTES_PER_TOKEN * self._train.length)
        self._recent: LRUCache[object, CountModel] = LRUCache(min(max(room, 1), MOST_KEPT))
        self._lock = threading.Lock()

    def model(self, order: float | None, smoothing: str | None) -> CountModel:
        """The model with this order and smoothing. None keeps that of the built one."""
        facts = self.built.facts
        return self._model(
            facts.n if order is None else checked_order(order),
            facts.smoothing if smoothing is None else checked_smoothing(smoothing),
        )

    @cachedmethod(lambda self: self._recent, lock=lambda self: self._lock)
    def _model(self, order: float, smoothing: str) -> CountModel:
        if (order, smoothing) == (self.built.n, self.built.facts.smoothing):
            return self.built
        model: CountModel
        if order == math.inf:
            model = self._unbounded(smoothing)
        else:
            # Without smoothing, nothing could stand in for a pruned n-gram.
            prune = self.built.prune if method_named(smoothing).smoothed else []
            model = self._estimated(self._params(int(order), smoothing, prune))
        # What was chosen here is meant to differ from params.yaml, and so is never out of date.
        inherited = self.built.settings.items()
        model.settings = {
            key: value for key, value in model.settings.items() if (key, value) in inherited
        }
        return model

    def _params(self, n: int, smoothing: str, prune: list[int]) -> NgramParams:
        """A method's own settings, such as k, come from the built model, or else params.yaml."""
        own = self.built.facts.own_params
        if lacking := set(method_named(smoothing).own_params) - set(own):
            section = read_yaml(self.corpus.locate(str(PARAMS))).get("ngram")
            own = own | NgramParams.parse(section, "ngram").model_dump(include=lacking)
        return NgramParams(n=n, smoothing=smoothing, prune=prune, **own)

    def _estimated(self, params: NgramParams, longest_match: bool = False) -> NgramModel:
        """A model whose tables are deleted when it is, or when the process ends."""
        folder = Path(tempfile.mkdtemp(prefix="nextgram-ngrams-"))
        try:
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                estimate(self._train, self.tokenizer, params, folder, Path(scratch), run_here)
            model = NgramModel(folder, self.tokenizer, longest_match)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        weakref.finalize(model, shutil.rmtree, folder, ignore_errors=True)
        return model

    def _unbounded(self, smoothing: str) -> InfiniGram:
        index = PhraseIndex(self.corpus.index, self.tokenizer)
        params, facts = self._params(TABLE_ORDER, smoothing, prune=[]), self.built.facts
        if (facts.n, facts.smoothing) == (params.n, smoothing) and not any(facts.prune):
            tables = NgramModel(self.built.folder, self.tokenizer, longest_match=True)
        else:
            tables = self._estimated(params, longest_match=True)
        vocabulary = int(np.count_nonzero(self.tokenizer.exists))
        return InfiniGram(tables, index, method_named(smoothing)(params, vocabulary))
