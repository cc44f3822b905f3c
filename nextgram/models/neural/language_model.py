"""A network as a language model over the tokenizer's whole vocabulary.

A book uses a few thousand of a tokenizer's tokens, so the network predicts those and one escape
class. The escape class's probability is shared evenly among all the other tokens.
"""

from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from nextgram.storage import artifact
from nextgram.storage.arrays import Array
from nextgram.storage.layout import Corpus
from nextgram.models.interface import Model
from nextgram.models.neural.config import read_config
from nextgram.models.neural.network import Network
from nextgram.models.neural.params import NETWORKS, NetworkParams, RnnParams, TransformerParams
from nextgram.models.neural.rnn import Rnn
from nextgram.models.neural.transformer import Transformer
from nextgram.tensors.embeddings import Embeddings
from nextgram.storage.tensor_files import read_arrays, write_arrays
from nextgram.tokens.tokenizer import Tokenizer


class NetworkModel(Model):
    def __init__(
        self, tokenizer: Tokenizer, seen: Array, length: int, dim: int, params: NetworkParams
    ) -> None:
        self.tokenizer, self.seen = tokenizer, seen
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
        self.network: Network
        if isinstance(params, RnnParams):
            self.network = Rnn(classes, length, dim, params)
        else:
            assert isinstance(params, TransformerParams)
            self.network = Transformer(classes, length, dim, params)
        self.network.eval()

    def classes(self, ids: Array) -> torch.Tensor:
        return torch.from_numpy(self.class_of[ids]).to(self.network.bias.device)

    @torch.no_grad()
    def log_probs(self, sequence: Array) -> Array:
        scores = self.network.log_probs(self.classes(sequence)).cpu().numpy()
        return scores + self.log_share[sequence[1:]]

    @torch.no_grad()
    def predict(self, contexts: Array, state: Any = None) -> tuple[Array, Any]:
        hidden, state = self.network.advance(self.classes(contexts), state)
        scores = self.network.logits(hidden).log_softmax(-1).cpu().numpy()
        return scores.take(self.class_of, axis=1) + self.log_share, state

    def embeddings(self) -> Embeddings:
        """A row for every id; those of unseen tokens all hold the escape class's vector."""
        token, position = self.network.token.detach().cpu(), self.network.position.detach().cpu()
        return Embeddings(token[self.class_of], position)

    def save_weights(self, path: Path) -> None:
        weights = {name: value.cpu().numpy() for name, value in self.network.state_dict().items()}
        mark = artifact.stamp("weights", self.tokenizer.fingerprint)
        write_arrays(path, {"seen": self.seen, **weights}, mark)

    @classmethod
    def load(cls, corpus: Corpus, name: str, tokenizer: Tokenizer) -> Self:
        config, path = (
            read_config(corpus, name, tokenizer),
            corpus.model(name, "weights.safetensors"),
        )
        weights = read_arrays(path, "weights", tokenizer.fingerprint)
        params = NETWORKS[name].parse(config["params"], name)
        with torch.random.fork_rng([]), artifact.reading(path):  # leave the caller's seed alone
            model = cls(tokenizer, weights.pop("seen"), config["length"], config["dim"], params)
            model.network.load_state_dict({k: torch.from_numpy(v) for k, v in weights.items()})
        return model
