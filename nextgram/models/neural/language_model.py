"""A network as a language model over the tokenizer's whole vocabulary.

A book uses a few thousand of a tokenizer's tokens, so the network predicts those and one escape
class. The escape class's probability is shared evenly among all the other tokens.
"""

from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from nextgram.models.interface import Model
from nextgram.models.neural.config import read_config
from nextgram.models.neural.network import Network
from nextgram.models.neural.params import NetworkParams
from nextgram.models.neural.transformer import Attention
from nextgram.models.registry import KINDS
from nextgram.storage.arrays import Array
from nextgram.storage.disk import reading
from nextgram.storage.layout import Corpus
from nextgram.storage.stamps import Stamp
from nextgram.storage.tensor_files import read_arrays, write_arrays
from nextgram.tensors.embeddings import Embeddings
from nextgram.tokens.tokenizer import Tokenizer


class NetworkModel(Model):
    def __init__(
        self, tokenizer: Tokenizer, seen: Array, length: int, dim: int, params: NetworkParams
    ) -> None:
        self.tokenizer, self.seen_ids = tokenizer, seen
        self.seen = np.isin(np.arange(tokenizer.size), seen)
        self.settings = {}
        self.summary = f"{params.kind}, layers={params.layers}, hidden={params.hidden}"
        unseen = int(tokenizer.exists.sum()) - len(seen)
        self.escape = len(seen) if unseen else None
        self.class_of = np.full(tokenizer.size, self.escape or 0)
        self.class_of[seen] = np.arange(len(seen))
        # The log of each token's share of its class.
        self.log_share = np.where(tokenizer.exists, -np.log(unseen or 1), -np.inf).astype(
            np.float32
        )
        self.log_share[seen] = 0

        classes = len(seen) + bool(unseen)
        self.network: Network = KINDS[params.kind].network_class()(classes, length, dim, params)
        self.network.eval()

    def classes(self, ids: Array) -> torch.Tensor:
        return torch.from_numpy(self.class_of[ids]).to(self.network.bias.device)

    @torch.no_grad()
    def _log_probs(self, sequence: Array) -> Array:
        scores = self.network.log_probs(self.classes(sequence)).cpu().numpy()
        return scores + self.log_share[sequence[1:]]

    @torch.no_grad()
    def predict(self, contexts: Array, state: Any = None) -> tuple[Array, Any]:
        hidden, state = self.network.advance(self.classes(contexts), state)
        scores = self.network.logits(hidden).log_softmax(-1).cpu().numpy()
        return scores.take(self.class_of, axis=1) + self.log_share, state

    @torch.no_grad()
    def attention(self, ids: Array) -> Array | None:
        """The weights `[layer, head, query, key]` on the ids that fit a window, if it has any."""
        layers = [part for part in self.network.modules() if isinstance(part, Attention)]
        if not layers:
            return None
        maps: list[torch.Tensor] = []
        hooks = [
            layer.register_forward_hook(lambda _layer, _inputs, output: maps.append(output[2][0]))
            for layer in layers
        ]
        self.network(self.classes(ids[None, : len(self.network.position)]))
        for hook in hooks:
            hook.remove()
        return torch.stack(maps).cpu().numpy()

    def embeddings(self) -> Embeddings:
        """A row for every id; those of unseen tokens all hold the escape class's vector."""
        token, position = self.network.token.detach().cpu(), self.network.position.detach().cpu()
        return Embeddings(token[self.class_of], position)

    def save_weights(self, path: Path) -> None:
        weights = {name: value.cpu().numpy() for name, value in self.network.state_dict().items()}
        stamp = Stamp("weights", self.tokenizer.lineage)
        write_arrays(path, {"seen": self.seen_ids, **weights}, stamp)

    @classmethod
    def load(cls, corpus: Corpus, name: str, tokenizer: Tokenizer) -> Self:
        config = read_config(corpus, name, tokenizer.lineage)
        path = corpus.model(name, "weights.safetensors")
        weights = read_arrays(path, Stamp("weights", tokenizer.lineage))
        values = {"kind": name, **config.params}
        params = KINDS[values["kind"]].params_class().parse(values, name)
        with torch.random.fork_rng([]):  # leave the caller's seed alone
            model = cls(tokenizer, weights.pop("seen"), config.length, config.dim, params)
        with reading(path):
            model.network.load_state_dict({k: torch.from_numpy(v) for k, v in weights.items()})
        model.settings = config.settings(name)
        return model
