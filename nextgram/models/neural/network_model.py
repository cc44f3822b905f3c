"""A network as a language model over the tokenizer's whole vocabulary.

A book uses a few thousand of a tokenizer's tokens, so the network predicts those and one escape
class. The escape class's probability is shared evenly among all the other tokens.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from nextgram.models.interface import Model
from nextgram.models.neural.attention import Attention
from nextgram.models.neural.cache import SPAN, cached_chances, cached_distribution
from nextgram.models.neural.config import (
    PUBLISHED,
    LossPoint,
    NetworkConfig,
    TokenScores,
    read_config,
    read_curve,
    write_config,
    write_curve,
)
from nextgram.models.neural.network import Network
from nextgram.models.neural.params import NetworkParams
from nextgram.models.registry import KINDS
from nextgram.runtime.progress import progress
from nextgram.storage.arrays import Array
from nextgram.storage.disk import reading
from nextgram.storage.folder import ModelFolder
from nextgram.storage.stamps import Stamp
from nextgram.storage.tensor_files import read_arrays, write_arrays
from nextgram.tensors.embeddings import Embeddings
from nextgram.tokens.stream import Stream
from nextgram.tokens.tokenizer import Tokenizer
from nextgram.tokens.vocab import read_counts

SCORED_AT_ONCE = 256  # tokens, which keeps the logits [tokens, classes] small


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """The last bits of torch's sums follow its number of threads."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


class CacheState(NamedTuple):
    """What `predict_with_cache` carries from one token to the next."""

    network: Any
    hidden: Tensor  # [batch, recent places, dim]


class NetworkModel(Model):
    """`class_ids` holds the id of each class of the network but the escape class."""

    # The record of its training.
    config: NetworkConfig
    curve: list[LossPoint]
    counts: Array  # [ids] in train

    def __init__(
        self, tokenizer: Tokenizer, class_ids: Array, length: int, dim: int, params: NetworkParams
    ) -> None:
        self.tokenizer, self.class_ids = tokenizer, class_ids
        self.seen = np.isin(np.arange(tokenizer.size), class_ids)
        self.settings, self.summary = {}, params.summary()

        unseen = tokenizer.exists & ~self.seen
        self.escape = len(class_ids) if unseen.any() else None
        self.class_of = np.zeros(tokenizer.size, np.int64)
        self.class_of[class_ids] = np.arange(len(class_ids))
        # The log of each token's share of its class. An id that no token has gets none.
        self.log_share = np.where(self.seen, 0, -np.inf).astype(np.float32)
        if self.escape is not None:
            self.class_of[~self.seen] = self.escape
            self.log_share[unseen] = -np.log(unseen.sum())

        classes = len(self.ids_of_classes())
        self.network: Network = KINDS[params.kind].network_class()(classes, length, dim, params)
        self.network.eval()

    @classmethod
    def new(
        cls, tokenizer: Tokenizer, counts: Array, length: int, dim: int, params: NetworkParams
    ) -> Self:
        """A network that has yet to learn from the text in which each id has these `counts`."""
        class_ids = KINDS[params.kind].network_class().class_ids(tokenizer, counts)
        return cls(tokenizer, class_ids, length, dim, params)

    def ids_of_classes(self) -> Array:
        """An id for each class. The first unseen one stands for the escape class."""
        if self.escape is None:
            return self.class_ids
        return np.append(self.class_ids, np.argmin(self.seen))

    def classes(self, ids: Array) -> Tensor:
        """The class of each id, on the network's device."""
        return torch.from_numpy(self.class_of[ids]).to(self.network.bias.device)

    def _hidden(self, classes: Tensor) -> Iterator[Tensor]:
        """The hidden vectors `[time, dim]` of one sequence, a stretch at a time."""
        if len(classes) <= len(self.network.position):  # a sentence is not padded to a window
            yield self.network(classes[None])[0][0]
            return
        with progress(None, "Scoring", total=len(classes), unit="token", leave=False) as bar:
            for stretch in self.network.read(classes):
                yield stretch
                bar.update(len(stretch))

    def _read(self, sequence: Array) -> Iterator[tuple[Tensor, Array]]:
        """In stretches: the hidden vector before each later id, and that id's log probability."""
        if len(sequence) < 2:
            return
        done = 1
        for stretch in self._hidden(self.classes(sequence[:-1])):
            for hidden in stretch.split(SCORED_AT_ONCE):
                targets = sequence[done : done + len(hidden)]
                every = self.network.logits(hidden).log_softmax(dim=-1)  # [tokens, classes]
                own = every.gather(1, self.classes(targets)[:, None])[:, 0]
                yield hidden, own.cpu().numpy() + self.log_share[targets]
                done += len(hidden)

    @torch.no_grad()
    def _log_probs(self, sequence: Array) -> Array:
        return np.concatenate([np.empty(0, np.float32), *(own for _, own in self._read(sequence))])

    @torch.no_grad()
    def score_with_cache(self, sequence: Array) -> TokenScores:
        """`log_probs`, and beside them the probabilities that the neural cache gives."""
        log_probs, cache = np.empty((2, len(sequence) - 1), np.float32)
        following = torch.from_numpy(sequence[1:].astype(np.int64))
        recent, done = torch.empty(0, self.network.token.shape[1]), 0
        for hidden, own in self._read(sequence):
            recent = torch.cat([recent[-SPAN:], hidden.cpu()])  # [places, dim]
            end = done + len(hidden)
            log_probs[done:end] = own
            cache[done:end] = cached_chances(recent, following[end - len(recent) : end], len(own))
            done = end
        cache[:1] = np.exp(log_probs[:1])  # an empty cache leaves it to the network
        return TokenScores(log_probs, cache)

    def score_held_out(self, split: Stream) -> TokenScores:
        """`score_with_cache` of a split, or of as much of its start as the budget allows."""
        limit = self.config.scored_tokens
        with torch_threads(self.config.train.threads):
            return self.score_with_cache(split.read(limit + 1 if limit else None))

    def _next_log_probs(self, hidden: Tensor) -> Array:
        """Log probabilities `[batch, ids]` from hidden vectors `[batch, dim]`."""
        of_classes = self.network.logits(hidden).log_softmax(dim=-1).cpu().numpy()
        return of_classes.take(self.class_of, axis=1) + self.log_share

    @torch.no_grad()
    def predict(self, contexts: Array, state: Any = None) -> tuple[Array, Any]:
        hidden, state = self.network.advance(self.classes(contexts), state)
        return self._next_log_probs(hidden), state

    @torch.no_grad()
    def predict_with_cache(
        self, contexts: Array, state: CacheState | None
    ) -> tuple[Array, Array, CacheState]:
        """`predict`, with the neural cache's probabilities `[batch, ids]` in the middle."""
        classes = self.classes(contexts)
        last, inner = self.network.advance(classes, state.network if state else None)
        if state is None:
            hidden = torch.stack([torch.cat(list(self._hidden(row))) for row in classes])
        else:
            hidden = torch.cat([state.hidden, last[:, None]], dim=1)
        hidden = hidden[:, -SPAN - 1 :]

        log_probs = self._next_log_probs(last)
        following = torch.from_numpy(contexts[:, 1:][:, -SPAN:].astype(np.int64))
        if following.numel():
            cache = cached_distribution(hidden.cpu(), following, self.tokenizer.size).numpy()
        else:
            cache = np.exp(log_probs)
        return log_probs, cache, CacheState(inner, hidden)

    @torch.no_grad()
    def attention(self, ids: Array) -> Array | None:
        """The weights `[layer, head, query, key]` on the ids that fit a window, if it has any."""
        layers = [part for part in self.network.modules() if isinstance(part, Attention)]
        if not layers:
            return None
        maps: list[Tensor] = []
        hooks = [
            layer.register_forward_hook(lambda _layer, _x, attended: maps.append(attended.weights))
            for layer in layers
        ]
        self.network(self.classes(ids[None, : len(self.network.position)]))
        for hook in hooks:
            hook.remove()
        return torch.cat(maps).cpu().numpy()

    def embeddings(self) -> Embeddings:
        """A row for every id; those of unseen tokens all hold the escape class's vector."""
        token, position = self.network.token.detach().cpu(), self.network.position.detach().cpu()
        return Embeddings(token[self.class_of], position)

    def record_training(
        self, name: str, config: NetworkConfig, curve: list[LossPoint], counts: Array
    ) -> None:
        """Keep how the network of this name was trained."""
        self.config, self.curve, self.counts = config, curve, counts
        self.settings, self.summary = config.settings(name), config.chosen(name).summary()

    def save(self, folder: ModelFolder, name: str) -> None:
        """Write the weights that training could change. The network's kind knows the others."""
        weights = {
            key: weight.detach().cpu().contiguous().numpy()
            for key, weight in self.network.named_parameters()
            if weight.requires_grad
        }
        lineage, arrays = self.tokenizer.lineage, {"seen": self.class_ids, **weights}
        write_arrays(folder.model(name, "weights.safetensors"), arrays, Stamp("weights", lineage))
        write_config(folder, name, lineage, self.config)
        write_curve(folder, name, self.curve)

    @classmethod
    def load(cls, folder: ModelFolder, name: str, tokenizer: Tokenizer) -> Self:
        """The trained network of this name."""
        config = read_config(folder, name, tokenizer.lineage)
        params = config.chosen(name)
        if params.reference and folder.has(f"models/{name}/{PUBLISHED}"):
            params = params.model_copy(update={"model": str(folder.model(name, PUBLISHED))})

        path = folder.model(name, "weights.safetensors")
        arrays = read_arrays(path, Stamp("weights", tokenizer.lineage))
        with torch.random.fork_rng([]):  # leave the caller's seed alone
            model = cls(tokenizer, arrays.pop("seen"), config.length, config.dim, params)
        fixed = {k: v for k, v in model.network.named_parameters() if not v.requires_grad}
        with reading(path):
            learned = {key: torch.from_numpy(array) for key, array in arrays.items()}
            model.network.load_state_dict(fixed | learned)

        counts = model.seen.astype(np.int64)  # all that a folder without the counts can say
        if folder.has("vocab.parquet"):
            counts = read_counts(folder.vocab, tokenizer)
        model.record_training(name, config, read_curve(folder, name), counts)
        return model
