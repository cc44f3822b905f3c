"""The n-gram model of the same text with another order or smoothing."""

import math
import threading
from collections.abc import Callable

import numpy as np
from cachetools import LRUCache, cachedmethod

from nextgram.models.ngram.evidence import CountModel
from nextgram.models.ngram.fit import fit_ngram
from nextgram.models.ngram.infinigram import TABLE_ORDER, InfiniGram
from nextgram.models.ngram.params import NgramParams, checked_order, checked_smoothing
from nextgram.models.ngram.query import NgramModel
from nextgram.models.ngram.smoothing.registry import method_named
from nextgram.phrases.index import PhraseIndex
from nextgram.runtime import machine
from nextgram.tokens.stream import Stream

MOST_KEPT = 40  # models, of which a large corpus keeps fewer
BYTES_PER_TOKEN = 400  # of train: about what a model of a high order takes, on disk and loaded


class Recounter:
    """Makes variants of the model that was `built` from `train`.

    `defaults` gives the settings that the built one has no use for, such as add-k's k.
    """

    def __init__(
        self,
        built: NgramModel,
        train: Stream,
        index: Callable[[], PhraseIndex],
        defaults: NgramParams,
    ) -> None:
        self.built, self._train, self._index, self._defaults = built, train, index, defaults
        self._max_size = built.metadata.max_size or defaults.max_size
        room = machine.memory() // (BYTES_PER_TOKEN * train.length)
        self._recent: LRUCache[object, CountModel] = LRUCache(min(max(room, 1), MOST_KEPT))
        self._waiting = threading.Condition()  # threads that want the same wait for the first
        self._counting = threading.Lock()  # one at a time, or their memory would add up

    def model(self, order: float | None, smoothing: str | None) -> CountModel:
        """The model with this order and smoothing. None keeps that of the built one."""
        return self._model(
            self.built.n if order is None else checked_order(order),
            self.built.metadata.smoothing if smoothing is None else checked_smoothing(smoothing),
        )

    @cachedmethod(lambda self: self._recent, condition=lambda self: self._waiting)
    def _model(self, order: float, smoothing: str) -> CountModel:
        if order == math.inf:
            params, tokenizer = self._params(TABLE_ORDER, smoothing, False), self.built.tokenizer
            tables = NgramModel(self._counted(params).tables, tokenizer, longest_match=True)
            method = method_named(smoothing)(params, int(np.count_nonzero(tokenizer.exists)))
            return InfiniGram(tables, self._index(), method)
        # Without smoothing, nothing could stand in for a pruned n-gram.
        return self._counted(self._params(int(order), smoothing, method_named(smoothing).smoothed))

    def _params(self, n: int, smoothing: str, pruned: bool) -> NgramParams:
        built = self.built.metadata
        chosen = {"n": n, "smoothing": smoothing, "prune": built.prune, "max_size": self._max_size}
        if not pruned:
            chosen |= {"prune": [], "max_size": None}
        return self._defaults.model_copy(update=built.own_params | chosen)

    def _counted(self, params: NgramParams) -> NgramModel:
        built = self.built.metadata
        same = (params.n, params.smoothing, params.prune) == (built.n, built.smoothing, built.prune)
        if same and (params.max_size is not None or built.max_size is None):
            return self.built
        with self._counting:
            return fit_ngram(self._train, self.built.tokenizer, params)
