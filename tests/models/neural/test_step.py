"""Each mechanism of the training step, against its plain definition."""

import copy
import math
import os
import subprocess
import sys

import pytest
import torch
from torch.nn import functional

from nextgram.models.neural.dropout import dropout
from nextgram.models.neural.llama import Llama
from nextgram.models.neural.loss import CrossEntropy, SampledLoss, SampledSoftmax, UnknownTokens
from nextgram.models.neural.params import LlamaParams, RnnParams
from nextgram.models.neural.rnn import Rnn
from nextgram.models.neural.soap import Soap
from nextgram.models.neural.step import Learner
from nextgram.models.neural.subwords import SubwordFeatures
from nextgram.models.neural.task import batches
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


def learner(steps=40, sparse=False, **changes):
    torch.manual_seed(0)
    params = RnnParams.parse(PLAIN | changes, "rnn")
    network = Rnn(VOCAB_SIZE, 4, 6, params)
    with torch.no_grad():
        network.token.normal_(std=0.5)
        network.bias.copy_((COUNTS / COUNTS.sum()).log())
    subwords = SubwordFeatures([f"word{number}" for number in range(VOCAB_SIZE)], dim=6)
    loss = SampledLoss(network, UnknownTokens(COUNTS, None), params.negatives, subwords, sparse)
    return Learner(loss, loss.tables(), params, steps)


def batch():
    return torch.multinomial(COUNTS, 10, replacement=True).view(2, 5)


@pytest.mark.parametrize("optimizer", ["adamw", "soap"])
def test_every_optimizer_steps_at_the_scheduled_rate(optimizer):
    each, rates = learner(steps=40, optimizer=optimizer), []
    for one in each.optimizers:
        one.register_step_pre_hook(lambda o, *_: rates.append({g["lr"] for g in o.param_groups}))
    for _ in range(40):
        each.step(batch())
    assert len(each.optimizers) == {"adamw": 1, "soap": 3}[optimizer]
    for step, rate in {1: 0.05, 2: 0.0965, 20: 0.065, 40: 0.03}.items():
        for found in rates[(step - 1) * len(each.optimizers) : step * len(each.optimizers)]:
            assert list(found) == pytest.approx([rate])


@pytest.mark.parametrize("decay", [0, 0.6])
def test_the_average_is_an_ema_that_forgets_the_start(decay):
    each = learner(average=decay)
    expected = each.loss.network.token.detach().clone()
    for step in range(1, 25):
        each.step(batch())
        kept = min(decay, step / (step + 10))
        expected = kept * expected + (1 - kept) * each.loss.network.token.detach()
    own = each.loss.network.token.detach().clone()
    with each.average.applied():
        torch.testing.assert_close(each.loss.network.token.detach(), expected)
    assert each.loss.network.token.equal(own)


def test_the_gradient_is_clipped():
    each = learner()
    with torch.no_grad():
        each.loss.network.token.mul_(8)
    gradients = []
    each.optimizers[0].register_step_pre_hook(
        lambda *_: gradients.extend(weight.grad.flatten() for weight in each.loss.parameters())
    )
    each.step(batch())
    assert torch.cat(gradients).norm().item() == pytest.approx(1, abs=1e-4)


@torch.no_grad()
def test_the_sampled_softmax_scores_few_tokens_and_is_right_on_average():
    network, window = learner().loss.network, torch.tensor([[7, 30]])
    exact = functional.cross_entropy(network.logits(network(window[:, :1])[0][0]), window[:, 1])

    draws = [SampledSoftmax(COUNTS / COUNTS.sum(), 40).draw(window) for _ in range(100)]
    assert 30 < sum(each.probability.isfinite().sum() for each in draws) / len(draws) < 45
    # e to the loss is the softmax's sum over the target's term.
    sampled, whole = (SampledLoss(network, UnknownTokens(COUNTS, None), n) for n in (40, None))
    sums = torch.stack([sampled(window).exp() for _ in range(500)])
    assert sums.mean().item() == pytest.approx(math.exp(exact), rel=0.03)
    assert whole(window).item() == pytest.approx(exact.item())


def test_our_cross_entropy_has_torchs_value_and_gradient():
    logits, targets = torch.randn(9, 20, requires_grad=True), torch.arange(9)
    ours = 3 * CrossEntropy.apply(logits, targets[:, None])
    theirs = 3 * functional.cross_entropy(logits, targets)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(each, logits) for each in (ours, theirs)))


def test_one_hopeless_target_leaves_the_loss_finite():
    assert CrossEntropy.apply(torch.tensor([[0.0, 200.0]]), torch.tensor([[0]])).isfinite()


@pytest.mark.parametrize("tie", [True, False])
def test_updating_only_the_rows_in_use_gives_the_weights_of_a_whole_update(tie):
    weights = []
    for sparse in (True, False):
        each = learner(sparse=sparse, optimizer="soap", negatives=20, weight_decay=0.1, tie=tie)
        start = each.loss.network.token.detach().clone()
        each.optimizers[1].param_groups[0][
            "params"
        ].clear()  # SOAP's first axes would magnify the last bits
        for _ in range(10):
            each.step(batch())
        weights.append(each.loss.state_dict())
    assert (weights[0]["network.token"] - start).abs().max() > 0.1
    torch.testing.assert_close(*weights, atol=1e-3, rtol=0)


def test_a_step_on_an_accelerator_reads_nothing_back():
    """torch's meta device has shapes and no numbers, so whatever needs a number fails on it."""
    own = {key: value for key, value in PLAIN.items() if key in LlamaParams.model_fields}
    params = LlamaParams.parse(own | {"optimizer": "soap", "dropout": 0.1, "average": 0.5}, "")
    subwords = SubwordFeatures([f"word{number}" for number in range(VOCAB_SIZE)], dim=8)
    loss = SampledLoss(Llama(VOCAB_SIZE, 4, 8, params), UnknownTokens(COUNTS, 0), 40, subwords)
    each = Learner(loss.to("meta"), loss.tables(), params, 40)
    each.optimizers[0].param_groups[1]["fused"] = False  # it has no kernel for that device
    assert [each.step(batch()).device.type for _ in range(3)] == ["meta"] * 3


@pytest.mark.parametrize("size", [80_000, 80_001])
def test_dropout_zeroes_its_share_and_keeps_the_mean(size):
    torch.manual_seed(0)
    dropped = dropout(torch.ones(size), 0.3)
    assert (dropped == 0).float().mean().item() == pytest.approx(0.3, abs=0.01)
    assert dropped.mean().item() == pytest.approx(1, abs=0.01)


def test_no_token_is_read_twice_before_all_have_been_read():
    order = batches(windows=12, overlap=3, size=4, seed=0, done=0)
    passes = [sorted(next(order).tolist()) for _ in range(3)]
    assert sorted(passes) == [[0, 3, 6, 9], [1, 4, 7, 10], [2, 5, 8, 11]]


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
        spelling.table += spelling.table.grad
    sadness, madness, the, other = spelling(torch.arange(4))[:, 0].tolist()
    assert sadness == madness > the > other == 0


def test_folding_the_spelling_into_the_table_changes_no_loss():
    loss, windows = learner(negatives=None).loss, batch()
    torch.nn.init.normal_(loss.subwords.table[1:])
    folded = copy.deepcopy(loss.network)
    folded.token.data = loss.token_vectors()
    logits = folded.logits(folded(windows[:, :-1])[0]).flatten(0, 1)
    expected = functional.cross_entropy(logits, windows[:, 1:].flatten())
    torch.testing.assert_close(loss(windows), expected)


@pytest.mark.parametrize("present", [True, False])
def test_mixed_precision_follows_the_processor_and_learns_the_same(monkeypatch, present):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": present})
    monkeypatch.setattr(torch.ops.mkldnn, "_is_mkldnn_bf16_supported", lambda: True)
    mixed, full = (learner(cell="elman", mixed_precision=each) for each in (True, False))
    types, windows = [], batch()
    mixed.loss.network.output.register_forward_hook(lambda _layer, _x, out: types.append(out.dtype))
    losses = []
    for each in (mixed, full):
        torch.manual_seed(1)
        losses.append(each.step(windows).item())
    assert types == [torch.bfloat16 if present else torch.float32]
    assert losses[0] == pytest.approx(losses[1], rel=0.01)
    assert {weight.dtype for weight in mixed.loss.network.parameters()} == {torch.float32}


@pytest.mark.slow
def test_mixed_precision_trains_where_torch_is_told_to_use_no_bfloat16():
    program = f"from {__name__} import *; learner(mixed_precision=True).step(batch())"
    limited = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    subprocess.run([sys.executable, "-c", program], env=limited, cwd=REPO, check=True)
