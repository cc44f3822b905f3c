"""Each mechanism of the training step, against its plain definition."""

import copy
import math
import os
import subprocess
import sys

import pytest
import torch
from torch.nn import functional

from nextgram.models.neural.loss import SampledLoss, SampledSoftmax, UnknownTokens, cross_entropy
from nextgram.models.neural.params import RnnParams
from nextgram.models.neural.rnn import Rnn
from nextgram.models.neural.soap import Soap
from nextgram.models.neural.step import Learner
from nextgram.models.neural.subwords import SubwordFeatures
from tests.books import REPO

VOCAB_SIZE = 400
COUNTS = (2000 / torch.arange(1, VOCAB_SIZE + 1)).round()  # by Zipf's law
PLAIN = {
    "kind": "rnn",
    "layers": 1,
    "hidden": 8,
    "learning_rate": 0.1,
    "weight_decay": 0,
    "input_scale": None,
    "optimizer": "adamw",
    "mixed_precision": False,
    **dict.fromkeys(["dropout", "embedding_dropout", "weight_dropout", "average"], 0),
}


def learner(steps=40, **changes):
    torch.manual_seed(0)
    params = RnnParams.parse(PLAIN | changes, "rnn")
    network = Rnn(VOCAB_SIZE, 4, 6, params)
    with torch.no_grad():
        network.token.normal_(std=0.5)
        network.bias.copy_((COUNTS / COUNTS.sum()).log())
    loss = SampledLoss(network, UnknownTokens(COUNTS, None), params.negatives)
    return Learner(network, loss, VOCAB_SIZE, params, steps)


def batch():
    return torch.multinomial(COUNTS, 10, replacement=True).view(2, 5)


@pytest.mark.parametrize("optimizer", ["adamw", "soap"])
def test_every_optimizer_steps_at_the_scheduled_rate(optimizer):
    each, rates = learner(steps=40, optimizer=optimizer), []
    for one in each.optimizers:
        one.register_step_pre_hook(lambda o, *_: rates.append({g["lr"] for g in o.param_groups}))
    for _ in range(40):
        each.step(batch())
    assert len(each.optimizers) == {"adamw": 1, "soap": 2}[optimizer]
    for step, rate in {1: 0.05, 2: 0.0965, 20: 0.065, 40: 0.03}.items():
        for found in rates[(step - 1) * len(each.optimizers) : step * len(each.optimizers)]:
            assert list(found) == pytest.approx([rate])


@pytest.mark.parametrize("decay", [0, 0.6])
def test_the_average_is_an_ema_that_forgets_the_start(decay):
    each = learner(average=decay)
    expected = each.network.token.detach().clone()
    for step in range(1, 25):
        each.step(batch())
        kept = min(decay, step / (step + 10))
        expected = kept * expected + (1 - kept) * each.network.token.detach()
    own = each.network.token.detach().clone()
    with each.average.applied():
        torch.testing.assert_close(each.network.token.detach(), expected)
    assert each.network.token.equal(own)


def test_the_gradient_is_clipped():
    each = learner()
    with torch.no_grad():
        each.network.token.mul_(8)
    gradients = []
    each.optimizers[0].register_step_pre_hook(
        lambda *_: gradients.extend(weight.grad.flatten() for weight in each.network.parameters())
    )
    each.step(batch())
    assert torch.cat(gradients).norm().item() == pytest.approx(1, abs=1e-4)


@torch.no_grad()
def test_the_sampled_softmax_scores_few_tokens_and_is_right_on_average():
    network, frequency = learner().network, COUNTS / COUNTS.sum()
    hidden, targets = torch.randn(1, 6), torch.tensor([30])
    exact = functional.cross_entropy(network.logits(hidden), targets).item()

    draws = [SampledSoftmax(frequency, 40).draw(targets) for _ in range(500)]
    assert 30 < sum(len(each.tokens) for each in draws) / len(draws) < 45
    # e to the loss is the softmax's sum over the target's term.
    sums = torch.stack([cross_entropy(network, hidden, each).exp() for each in draws])
    assert sums.mean().item() == pytest.approx(math.exp(exact), rel=0.03)

    every = SampledSoftmax(frequency, None).draw(targets)
    assert cross_entropy(network, hidden, every).item() == pytest.approx(exact)


def test_half_of_the_tokens_that_occur_once_teach_the_unknown_token():
    torch.manual_seed(0)
    unknown = UnknownTokens(torch.tensor([1.0, 5.0, 0.0]), unknown=2)
    found = unknown(torch.tensor([0, 1]).repeat(2000)).bincount()
    assert found.tolist() == pytest.approx([1000, 2000, 1000], rel=0.1)
    assert unknown.frequency.tolist() == pytest.approx([0.5 / 6, 5 / 6, 0.5 / 6])


def test_soap_beats_adam_where_inputs_go_together():
    torch.manual_seed(0)
    turn = torch.linalg.qr(torch.randn(12, 12)).Q
    inputs = (torch.randn(200, 12) * torch.logspace(0, -2, 12)) @ turn
    wanted = inputs @ torch.randn(12, 16)

    def last_loss(make_optimizer):
        weight = torch.zeros(16, 12, requires_grad=True)
        optimizer = make_optimizer([weight], lr=0.05, weight_decay=0)
        for _ in range(150):
            optimizer.zero_grad()
            (loss := functional.mse_loss(inputs @ weight.T, wanted)).backward()
            optimizer.step()
        return loss.item()

    assert last_loss(Soap) < last_loss(torch.optim.AdamW) / 5


def test_what_is_learned_of_a_word_reaches_those_spelt_like_it():
    spelling = SubwordFeatures([" sadness", " madness", " the", "Zq"], dim=1)
    spelling(torch.tensor([0])).sum().backward()
    with torch.no_grad():
        spelling.table.weight += spelling.table.weight.grad
    sadness, madness, the, other = spelling(torch.arange(4))[:, 0].tolist()
    assert sadness == madness > the > other == 0


def test_folding_the_spelling_into_the_table_changes_no_vector():
    network, tokens = learner().network, torch.arange(VOCAB_SIZE)
    network.subwords = SubwordFeatures([f"word{number}" for number in range(VOCAB_SIZE)], dim=6)
    torch.nn.init.normal_(network.subwords.table.weight)
    (folded := copy.deepcopy(network)).fold_subwords()
    torch.testing.assert_close(folded.token, network.token_vectors(tokens))
    assert not any("subwords" in name for name in folded.state_dict())


@pytest.mark.parametrize("present", [True, False])
def test_mixed_precision_follows_the_processor_and_learns_the_same(monkeypatch, present):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": present})
    monkeypatch.setattr(torch.ops.mkldnn, "_is_mkldnn_bf16_supported", lambda: True)
    mixed, full = (learner(cell="elman", mixed_precision=each) for each in (True, False))
    types, windows = [], batch()
    mixed.network.output.register_forward_hook(lambda _layer, _x, out: types.append(out.dtype))
    losses = []
    for each in (mixed, full):
        torch.manual_seed(1)
        losses.append(each.step(windows))
    assert types == [torch.bfloat16 if present else torch.float32]
    assert losses[0] == pytest.approx(losses[1], rel=0.01)
    assert {weight.dtype for weight in mixed.network.parameters()} == {torch.float32}


@pytest.mark.slow
def test_mixed_precision_trains_where_torch_is_told_to_use_no_bfloat16():
    program = f"from {__name__} import *; learner(mixed_precision=True).step(batch())"
    limited = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    subprocess.run([sys.executable, "-c", program], env=limited, cwd=REPO, check=True)
