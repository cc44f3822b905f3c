"""A recurrent network: it reads one token at a time and keeps all it knows in one hidden state.

x = token[id]                        embedding
h = tanh(W_x x + W_h h + b)          hidden state (Elman; the GRU and the LSTM add gates)
logits = token @ (W_o h) + bias      output matrix
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional

from nextgram.models.neural.network import Network
from nextgram.models.neural.params import RnnParams

CELLS = {"elman": nn.RNN, "gru": nn.GRU, "lstm": nn.LSTM}


class Rnn(Network):
    def __init__(self, classes: int, length: int, dim: int, params: RnnParams) -> None:
        super().__init__(classes, length, dim, params)
        self.weight_dropout = params.weight_dropout
        self.cell = CELLS[params.cell](dim, params.hidden, params.layers, batch_first=True)
        self.output = nn.Linear(params.hidden, dim)
        # The order of reading tells an RNN where it is, so it adds no position vector.
        self.register_buffer("position", torch.zeros(length, dim), persistent=False)

    def forward(self, classes: Tensor, state: Any = None) -> tuple[Tensor, Any]:
        # Token vectors are about 1 long; the cell works best on entries of about 1.
        inputs = self.dropout(self.embed(classes)) * self.token.shape[1] ** 0.5
        # Dropping state-to-state weights regularises the memory without erasing it.
        dropped = {
            name: functional.dropout(weight, self.weight_dropout)
            for name, weight in self.cell.named_parameters()
            if self.training and name.startswith("weight_hh")
        }
        hidden, state = functional_call(self.cell, dropped, (inputs, state))
        return self.output(self.dropout(hidden)), state

    def read(self, sequence: Tensor) -> Iterator[Tensor]:
        state = None
        for stretch in sequence.split(4096):
            hidden, state = self(stretch[None], state)
            yield hidden[0]

    def advance(self, contexts: Tensor, state: Any) -> tuple[Tensor, Any]:
        for stretch in (contexts if state is None else contexts[:, -1:]).split(256, 1):
            hidden, state = self(stretch, state)
        return hidden[:, -1], state
