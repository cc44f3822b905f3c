"""A pretrained network as one of our models.

Our sequences have one token, end-of-text, between documents. The network gets the token that it
begins a text with in its place. But to such a network that token begins an unrelated web page, and
between the sentences of a book it would double the perplexity. So where documents are lines,
end-of-text and the line end change places: it reads and predicts just what stood there.
"""

import inspect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from nextgram.corpus.text import CleanText
from nextgram.models.neural.config import Published, TokenScores
from nextgram.models.neural.device import scoring
from nextgram.models.neural.inside import Heads
from nextgram.models.neural.model import NeuralModel, learned_weights
from nextgram.models.neural.pretrained.files import Files
from nextgram.models.neural.pretrained.inside import HeadsSeen, layer_logits
from nextgram.models.neural.pretrained.network import using_transformers
from nextgram.models.neural.pretrained.text import encode_split
from nextgram.models.neural.window import hop, window_start
from nextgram.runtime.progress import progress
from nextgram.storage.arrays import Array
from nextgram.storage.settings import Settings
from nextgram.tensors.embeddings import Embeddings
from nextgram.tokens.stream import Stream
from nextgram.tokens.tokenizer import Tokenizer

BATCH_TOKENS = 512  # in one forward pass, which keeps the logits [tokens, ids] small


class Window(NamedTuple):
    """A part of a sequence that one row of a batch scores."""

    ids: Array  # [time + 1] the inputs, and the last one's target
    log_probs: Array  # [new] where the scores of its last `new` ids go


@dataclass
class Cached:
    """The keys and values of some inputs. `transformers` extends them in place."""

    inputs: Tensor  # [batch, time]
    cache: Any


class PretrainedModel(NeuralModel):
    """It reads windows of `length` tokens. `bos` is the id that it begins a text with."""

    def __init__(
        self, network: Any, tokenizer: Tokenizer, bos: int, length: int, files: Files
    ) -> None:
        self.network, self.tokenizer, self.files = network, tokenizer, files
        self.bos, self.length = bos, length
        self.seen = np.ones(tokenizer.size, bool)  # so a sample may hold any token that is text
        self.seen[list(getattr(tokenizer, "special", ()))] = False
        self.seen[tokenizer.eot] = True
        self.read_documents_as_lines(False)

    def read_documents_as_lines(self, wanted: bool) -> None:
        """Choose what end-of-text is to the network: a line end, if it has one, or a new text."""
        tokenizer, eot = self.tokenizer, self.tokenizer.eot
        self.as_lines = wanted and b"\n" in tokenizer.tokens
        self.predicted_as = np.arange(tokenizer.size)  # [ids] the network's id for each of ours
        if self.as_lines:
            line_end = tokenizer.tokens.index(b"\n")
            self.predicted_as[[eot, line_end]] = line_end, eot
        self.read_as = np.where(self.predicted_as == eot, self.bos, self.predicted_as)

    @cached_property
    def _needs_bos(self) -> bool:
        """Whether its tokenizer opens every text with `bos`. Such a network is lost without it."""
        backend = getattr(self.tokenizer, "backend", None)
        return backend is not None and backend.encode("a").ids[:1] == [self.bos]

    @cached_property
    def _keeps_few_logits(self) -> bool:
        return "logits_to_keep" in inspect.signature(self.network.forward).parameters

    @cached_property
    def _has_cache(self) -> bool:
        """Whether a step on a cache gives what a whole pass does. Not every architecture's does."""
        inputs = torch.tensor([[3, 4, 5]], device=self.network.device)
        whole, _ = self._forward(inputs, 1, use_cache=False)
        _, cache = self._forward(inputs[:, :2], 1, use_cache=True)
        if cache is None:
            return False
        step, _ = self._forward(inputs[:, 2:], 1, use_cache=True, cache=cache)
        return torch.allclose(step, whole, rtol=0, atol=1e-3)

    def inputs(self, windows: Array) -> Tensor:
        """What the network reads `[batch, time]` for these ids."""
        inputs = torch.from_numpy(self.read_as[windows]).to(self.network.device)
        if self._needs_bos:
            inputs[:, 0] = self.bos
        return inputs

    def _forward(self, inputs: Tensor, last: int, **options: Any) -> tuple[Tensor, Any]:
        """The log probabilities `[batch, last, ids]` after the last inputs, and any KV cache."""
        if self._keeps_few_logits:
            options["logits_to_keep"] = last
        output = self.network(input_ids=inputs, **options)
        return output.logits[:, -last:].log_softmax(dim=-1), output.get("cache")

    def _windows(self, sequence: Array, log_probs: Array) -> Iterator[Window]:
        """The windows of a sequence, each with its part of the array for the scores."""
        done, start = 0, 0
        while done < len(log_probs):
            stop = min(start + self.length, len(log_probs))
            yield Window(sequence[start : stop + 1], log_probs[done:stop])
            done, start = stop, start + hop(self.length)

    def _score_batch(self, batch: Sequence[Window]) -> None:
        """Padding follows a window's end, where no token of it can see it."""
        ids = np.full((len(batch), len(batch[0].ids)), self.tokenizer.eot)
        for row, window in zip(ids, batch, strict=True):
            row[: len(window.ids)] = window.ids
        first = min(len(each.ids) - len(each.log_probs) for each in batch)  # of the ids to score
        targets = torch.from_numpy(self.predicted_as[ids[:, first:]]).to(self.network.device)
        every, _ = self._forward(self.inputs(ids[:, :-1]), targets.shape[1], use_cache=False)
        found = every.gather(2, targets[..., None])[..., 0].cpu().numpy()  # [batch, time]
        for row, window in zip(found, batch, strict=True):
            window.log_probs[:] = row[: len(window.ids) - first][-len(window.log_probs) :]

    @torch.inference_mode()
    def _log_probs_apart(self, sequences: Sequence[Array]) -> Array:
        """Windows of like lengths share a batch, so that each weight is fetched once for many."""
        scores = [np.empty(len(sequence) - 1, np.float32) for sequence in sequences]
        waiting = [w for pair in zip(sequences, scores, strict=True) for w in self._windows(*pair)]
        waiting.sort(key=lambda window: -len(window.ids))
        total, done = sum(map(len, scores)), 0
        with progress(None, "Scoring", total=total, unit="token", leave=False) as bar:
            while done < len(waiting):
                batch = waiting[done : done + max(1, BATCH_TOKENS // len(waiting[done].ids))]
                self._score_batch(batch)
                done += len(batch)
                bar.update(sum(len(window.log_probs) for window in batch))
        return np.concatenate(scores)

    def _log_probs(self, sequence: Array) -> Array:
        return self._log_probs_apart([sequence])

    @torch.inference_mode()
    def predict(self, contexts: Array, state: Cached | None = None) -> tuple[Array, Cached]:
        inputs = self.inputs(contexts[:, window_start(contexts.shape[1], self.length) :])
        if state is None or not state.inputs.equal(inputs[:, :-1]) or not self._has_cache:
            every, cache = self._forward(inputs, 1, use_cache=True)
            state = Cached(inputs, cache)
        else:
            every, _ = self._forward(inputs[:, -1:], 1, use_cache=True, cache=state.cache)
            state.inputs = inputs
        return every[:, 0].cpu().numpy().take(self.predicted_as, axis=1), state

    def score_held_out(self, split: Stream, text: CleanText) -> TokenScores:
        limit = self.config.scored_tokens
        sequence, sizes = encode_split(self.tokenizer, text, split.split, limit)
        same_tokens = np.array_equal(sequence, split.read(len(sequence)))
        with scoring(self.network, self.config.train):
            return TokenScores(self._log_probs(sequence), sizes=None if same_tokens else sizes)

    @torch.inference_mode()
    def attention(self, ids: Array) -> Array | None:
        quickest = self.network.config._attn_implementation  # which never forms the weights
        with using_transformers(self.summary, "it does not show its attention"):
            self.network.set_attn_implementation("eager")
            try:
                inputs = self.inputs(ids[None, : self.length])
                output = self.network(input_ids=inputs, output_attentions=True, use_cache=False)
            finally:
                self.network.set_attn_implementation(quickest)
        square = (inputs.shape[1],) * 2
        layers = [each for each in output.get("attentions") or () if each is not None]
        layers = [each for each in layers if each.ndim == 4 and each.shape[2:] == square]
        return torch.cat(layers).cpu().numpy() if layers else None

    @torch.inference_mode()
    def heads(self, ids: Array) -> list[Heads]:
        inputs = self.inputs(ids[None, : self.length])
        with HeadsSeen() as seen:
            self.network.base_model(input_ids=inputs, use_cache=False)
        return seen.layers

    @torch.inference_mode()
    def layer_log_probs(self, ids: Array, last: int) -> Array | None:
        inputs = self.inputs(ids[None, window_start(len(ids), self.length) :])
        with using_transformers(self.summary, "it does not show its layers"):
            logits = layer_logits(self.network, inputs, last)
        if logits is None:
            return None
        return logits.log_softmax(dim=-1).numpy().take(self.predicted_as, axis=2)

    def embeddings(self) -> Embeddings:
        """The position vectors are 0 unless it has GPT-2's table of them."""
        token = self.network.get_input_embeddings().weight.detach().cpu()
        table = getattr(self.network.base_model, "wpe", None)
        position = torch.zeros(self.length, token.shape[1])
        if table is not None:
            position = table.weight.detach().cpu()[: self.length]
        return Embeddings(token[self.predicted_as], position)

    def stored_arrays(self) -> dict[str, Array]:
        """Only what fine-tuning has changed. The published weights are kept once, elsewhere."""
        own = {"as_lines": np.array([self.as_lines]), "counts": self.counts}
        return own | learned_weights(self.network)

    def description(self) -> Settings:
        """The fields of its config that follow from its files."""
        return {
            "length": self.length,
            "dim": self.network.get_input_embeddings().weight.shape[1],
            "parameters": sum(weight.numel() for weight in self.network.parameters()),
            "published": Published(
                files=dict(self.files.hashes), bos=self.bos, eos=self.tokenizer.eot
            ),
        }
