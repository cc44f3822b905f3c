"""A network as a language model over the tokenizer's whole vocabulary.

A book uses a few thousand of a tokenizer's ids, so the network's vocabulary is those and one
unknown token, whose probability is shared evenly among all the other ids. Here `ids` are the
tokenizer's numbers, and `tokens` the network's.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from nextgram.corpus.text import CleanText
from nextgram.models.neural.cache import SPAN, cached_distribution, cached_probabilities
from nextgram.models.neural.config import TokenScores, read_config, read_curve
from nextgram.models.neural.device import has_bfloat16, mixed_precision, scoring
from nextgram.models.neural.inside import Heads, heads_of, residual_stream
from nextgram.models.neural.llama import Llama
from nextgram.models.neural.model import NeuralModel, learned_weights
from nextgram.models.neural.network import Network
from nextgram.models.neural.params import NetworkParams
from nextgram.models.neural.softmax import target_log_probs
from nextgram.models.neural.timeline import stored_timeline
from nextgram.models.neural.transformer import Transformer
from nextgram.models.neural.window import BATCH_TOKENS, window_start
from nextgram.models.registry import KINDS
from nextgram.runtime.progress import progress
from nextgram.storage.arrays import Array
from nextgram.storage.disk import reading
from nextgram.storage.folder import ModelFolder
from nextgram.storage.stamps import Stamp
from nextgram.storage.tensor_files import read_arrays
from nextgram.tensors.embeddings import Embeddings
from nextgram.tokens.stream import Stream
from nextgram.tokens.tokenizer import Tokenizer
from nextgram.tokens.vocab import read_counts

PADDED_TO = 8  # a short sequence is padded to a multiple of this
CACHED_AT_ONCE = 256  # tokens, which keeps the cache's votes [time, positions] small


class CacheState(NamedTuple):
    """What `predict_with_cache` carries from one token to the next."""

    network: Any
    hidden: Tensor  # [batch, recent positions, dim]


class NetworkModel(NeuralModel):
    """`known_ids` holds the id of each token of the network but the unknown one."""

    def __init__(
        self, tokenizer: Tokenizer, known_ids: Array, length: int, dim: int, params: NetworkParams
    ) -> None:
        self.tokenizer, self.known_ids = tokenizer, known_ids
        self.seen = np.isin(np.arange(tokenizer.size), known_ids)
        self.settings, self.summary = {}, params.summary()

        unseen = tokenizer.exists & ~self.seen
        self.unknown = len(known_ids) if unseen.any() else None
        self.token_of = np.zeros(tokenizer.size, np.int64)
        self.token_of[known_ids] = np.arange(len(known_ids))
        # The log of each id's share of its token. A gap in the tokenizer's numbering gets none.
        self.log_share = np.where(self.seen, 0, -np.inf).astype(np.float32)
        if self.unknown is not None:
            self.token_of[~self.seen] = self.unknown
            self.log_share[unseen] = -np.log(unseen.sum())

        vocab_size = len(self.ids_of_tokens())
        self.network: Network = KINDS[params.kind].network_class()(vocab_size, length, dim, params)
        self.network.eval()
        if self.unknown is not None and not self.network.bias.requires_grad:
            # The unknown token counts once for each id that it stands for. So the softmax is the
            # very one of a network with a row for every id, and no bias.
            self.network.bias[self.unknown] = float(np.log(unseen.sum()))

    def ids_of_tokens(self) -> Array:
        """An id for each token. The first unseen one stands for the unknown token."""
        if self.unknown is None:
            return self.known_ids
        return np.append(self.known_ids, np.argmin(self.seen))

    def tokens(self, ids: Array) -> Tensor:
        """The token of each id, on the network's device."""
        return torch.from_numpy(self.token_of[ids]).to(self.network.bias.device)

    def _hidden(self, tokens: Tensor) -> Iterator[Tensor]:
        """The hidden vectors `[time, dim]` of one sequence, a chunk at a time."""
        if len(tokens) <= self.network.length:  # a sentence is not padded to a window
            yield self.network(tokens[None])[0][0]
            return
        with progress(None, "Scoring", total=len(tokens), unit="token", leave=False) as bar:
            for chunk in self.network.forward_sequence(tokens):
                yield chunk
                bar.update(len(chunk))

    def _target_log_probs(self, hidden: Tensor, ids: Array) -> Array:
        """The log probability of each of the `ids`, from the hidden vector before it."""
        network = self.network
        found = target_log_probs(hidden, network.output_vectors, network.bias, self.tokens(ids))
        return found.cpu().numpy() + self.log_share[ids]

    def _score_long(self, sequence: Array, with_cache: bool) -> Array:
        """Scores `[2, time]` of a sequence of any length, a chunk at a time."""
        scores, done = np.zeros((2, len(sequence) - 1), np.float32), 0
        following = torch.from_numpy(sequence[1:].astype(np.int64))
        recent = torch.empty(0, self.network.token.shape[1])
        for chunk in self._hidden(self.tokens(sequence[:-1])):
            ids = sequence[done + 1 :][: len(chunk)]
            scores[0, done : done + len(chunk)] = self._target_log_probs(chunk, ids)
            for hidden in chunk.float().cpu().split(CACHED_AT_ONCE):
                end = done + len(hidden)
                if with_cache:
                    recent = torch.cat([recent[-SPAN:], hidden])  # [positions, dim]
                    followers = following[end - len(recent) : end]
                    scores[1, done:end] = cached_probabilities(recent, followers, len(hidden))
                done = end
        return scores

    def _score_batch(self, sequences: Sequence[Array], time: int, with_cache: bool) -> list[Array]:
        """The same for sequences that are padded to `time` inputs, which no token sees."""
        lengths = np.array([len(sequence) for sequence in sequences])
        ids = np.zeros((len(sequences), time + 1), np.int64)
        is_text = np.arange(time + 1) < lengths[:, None]
        ids[is_text] = np.concatenate(sequences)
        hidden, _ = self.network(self.tokens(ids[:, :-1]))  # [batch, time, dim]
        targets, scored = ids[:, 1:], is_text[:, 1:]  # [batch, time]
        scores = np.zeros((2, scored.sum()), np.float32)
        scores[0] = self._target_log_probs(hidden[torch.from_numpy(scored)], targets[scored])
        if with_cache:
            following = torch.from_numpy(targets)
            cached = cached_probabilities(hidden.float().cpu(), following, targets.shape[1])
            scores[1] = cached.numpy()[scored]
        return np.split(scores, (lengths - 1).cumsum()[:-1], axis=1)

    @torch.no_grad()
    def _score(self, sequences: Sequence[Array], with_cache: bool) -> Array:
        """Log probabilities, above the cache's probabilities if wanted: `[2, all later ids]`."""
        scores = [np.empty((2, 0), np.float32)] * len(sequences)
        # The last bits of a sum follow its length. So each sequence is padded by its own length
        # alone, and shares a batch only with those that are then as long.
        by_time, longest = defaultdict(list), self.network.length
        for number, sequence in enumerate(sequences):
            if (time := len(sequence) - 1) > 0:
                padded = math.ceil(time / PADDED_TO) * PADDED_TO
                by_time[min(padded, longest) if time <= longest else time].append(number)
        device = self.network.bias.device
        with mixed_precision(device, device.type == "cuda" and has_bfloat16(device)):
            for time, numbers in by_time.items():
                size = max(1, BATCH_TOKENS // time)
                for batch in (numbers[at : at + size] for at in range(0, len(numbers), size)):
                    own = [sequences[number] for number in batch]
                    if time > longest:
                        found = [self._score_long(each, with_cache) for each in own]
                    else:
                        found = self._score_batch(own, time, with_cache)
                    for number, each in zip(batch, found, strict=True):
                        scores[number] = each
        for log_probs, cache in scores:
            cache[:1] = np.exp(log_probs[:1])  # an empty cache leaves it to the network
        return np.concatenate(scores, axis=1)

    def _log_probs(self, sequence: Array) -> Array:
        return self._log_probs_apart([sequence])

    def _log_probs_apart(self, sequences: Sequence[Array]) -> Array:
        return self._score(sequences, with_cache=False)[0]

    def score_with_cache(self, *sequences: Array) -> tuple[Array, Array]:
        """`log_probs` of each sequence, end to end, and the neural cache's probabilities."""
        log_probs, cache = self._score(sequences, with_cache=True)
        return log_probs, cache

    def score_held_out(self, split: Stream, text: CleanText) -> TokenScores:
        limit = self.config.scored_tokens
        with scoring(self.network, self.config.train):
            return TokenScores(*self.score_with_cache(split.read(limit + 1 if limit else None)))

    def _next_log_probs(self, hidden: Tensor) -> Array:
        """Log probabilities `[batch, ids]` from hidden vectors `[batch, dim]`."""
        of_tokens = self.network.logits(hidden).log_softmax(dim=-1).cpu().numpy()
        return of_tokens.take(self.token_of, axis=1) + self.log_share

    @torch.no_grad()
    def predict(self, contexts: Array, state: Any = None) -> tuple[Array, Any]:
        hidden, state = self.network.decode_step(self.tokens(contexts), state)
        return self._next_log_probs(hidden), state

    @torch.no_grad()
    def predict_with_cache(
        self, contexts: Array, state: CacheState | None
    ) -> tuple[Array, Array, CacheState]:
        """`predict`, with the neural cache's probabilities `[batch, ids]` in the middle."""
        tokens = self.tokens(contexts)
        last, inner = self.network.decode_step(tokens, state.network if state else None)
        if state is None:
            hidden = torch.stack([torch.cat(list(self._hidden(row))) for row in tokens])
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

    def heads(self, ids: Array) -> list[Heads]:
        return heads_of(self.network, self.tokens(ids[: len(self.network.position)]))

    @torch.no_grad()
    def layer_log_probs(self, ids: Array, last: int) -> Array | None:
        network: Any = self.network
        if not isinstance(network, Llama | Transformer):
            return None
        window = ids[window_start(len(ids), network.length) :]
        stream = residual_stream(network, self.tokens(window))[:, -last:]
        every = self._next_log_probs(network.norm(stream).flatten(0, 1))
        return every.reshape(*stream.shape[:2], -1)

    def embeddings(self) -> Embeddings:
        """A row for every id; those of unseen tokens all hold the unknown token's vector."""
        token, position = self.network.token.detach().cpu(), self.network.position.detach().cpu()
        return Embeddings(token[self.token_of], position)

    def stored_arrays(self) -> dict[str, Array]:
        return {"seen": self.known_ids, **learned_weights(self.network)}

    @classmethod
    def load(cls, folder: ModelFolder, name: str, tokenizer: Tokenizer) -> Self:
        """The trained network of this name."""
        config = read_config(folder, name, tokenizer.lineage)
        params = config.chosen(name)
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
        model.timeline = stored_timeline(folder, name, tokenizer.lineage)
        return model
