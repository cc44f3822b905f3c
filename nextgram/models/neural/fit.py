"""From a corpus's windows to a trained network: settle each `auto`, train, and keep the record."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
import torch

from nextgram.corpus.text import CleanText
from nextgram.models.neural import auto
from nextgram.models.neural.config import (
    LossPoint,
    NetworkConfig,
    best_point,
    was_still_improving,
)
from nextgram.models.neural.device import repeatable
from nextgram.models.neural.distributed import processes_here
from nextgram.models.neural.from_scratch import FromScratch
from nextgram.models.neural.model import NeuralModel
from nextgram.models.neural.network_model import NetworkModel
from nextgram.models.neural.params import (
    FromScratchParams,
    NetworkParams,
    PretrainedParams,
    TrainParams,
)
from nextgram.models.neural.train import Scratch, train
from nextgram.runtime.errors import note
from nextgram.storage.arrays import Array
from nextgram.storage.settings import Settings
from nextgram.tensors.embeddings import Embeddings
from nextgram.tensors.params import AUTO, TextSize
from nextgram.tensors.windows import WindowDataset, too_short
from nextgram.tokens.stream import Stream


@dataclass(frozen=True)
class Inputs:
    """What every network of a corpus starts from."""

    text: CleanText  # which a pretrained model cuts into its own tokens
    windows: WindowDataset  # of train
    valid: Stream
    counts: Array  # [ids] in train
    seeded: Embeddings
    embed: Settings  # the params that drew those


class Trained(NamedTuple):
    """What a training run gives."""

    model: NeuralModel
    chosen: NetworkParams  # with a value for each `auto`
    curve: list[LossPoint]
    counts: Array  # [ids] in train
    validated_on: str
    config: Settings  # the fields of its config that only the run could know


def _setting_to_raise(
    name: str, given: NetworkParams, chosen: NetworkParams, curve: list[LossPoint]
) -> str | None:
    """The setting that ended the run, if the network was still improving then."""
    if not was_still_improving(curve):
        return None
    if curve[-1].step != chosen.steps:
        return f"{name}.epochs"
    return "train.effort" if given.steps == AUTO else f"{name}.steps"


def plan(name: str, given: NetworkParams, shared: TrainParams, inputs: Inputs) -> NetworkConfig:
    """What is known of a network before it trains. `untrained` says if the text is too short."""
    length, dim = inputs.seeded.position.weight.shape
    windows = inputs.windows.metadata
    lacks_windows = not windows.windows and not given.reference
    return NetworkConfig(
        length=length,
        dim=dim,
        params=given.model_dump(),
        train=shared,
        auto=given.auto_keys(),
        inputs=windows.settings | inputs.embed | given.settings(name),
        untrained=too_short("train", windows.tokens, length) if lacks_windows else None,
        scored_tokens=auto.scored_tokens(given, TextSize.of(inputs.counts), shared.effort),
        reference=given.reference,
    )


def _from_scratch(
    name: str, given: NetworkParams, config: NetworkConfig, inputs: Inputs, scratch: Scratch
) -> Trained:
    text, shared = TextSize.of(inputs.counts), config.train
    dim_grows = inputs.embed.get("embed.dim") == AUTO
    work = auto.Workload(text, len(inputs.windows), config.length, config.dim, dim_grows)
    chosen = cast(FromScratchParams, auto.choose(given, work, shared.effort))
    auto.require_memory_for(name, chosen, work, processes_here(shared), shared.device == "cuda")
    if keys := given.auto_keys():
        values = ", ".join(f"{key}={getattr(chosen, key)}" for key in keys)
        note(f"For {text.tokens:,} tokens of {text.types:,} types, auto chose {values}.")

    valid, part = inputs.valid.read(auto.validated_tokens(config.scored_tokens)), "valid"
    if len(valid) < inputs.valid.length:
        part = f"the first {len(valid):,} of valid's {inputs.valid.length:,} tokens"

    torch.manual_seed(shared.seed)
    known_ids = np.flatnonzero(inputs.counts)
    model = NetworkModel(inputs.valid.tokenizer, known_ids, config.length, config.dim, chosen)
    task = FromScratch(model, chosen, shared, inputs.windows, inputs.seeded, inputs.counts, valid)
    history = train(name, task, chosen, shared, scratch)
    model.network.token.data = task.loss.token_vectors()
    model.timeline = task.recorder.timeline(history.frames)
    size = sum(weight.numel() for weight in model.network.parameters() if weight.requires_grad)
    return Trained(model, chosen, history.curve, inputs.counts, part, {"parameters": size})


def _pretrained(
    name: str,
    given: PretrainedParams,
    config: NetworkConfig,
    inputs: Inputs,
    checkpoint: Path | None,
) -> Trained:
    from nextgram.models.neural.pretrained.tuning import adapt  # which imports transformers

    stride = inputs.windows.metadata.stride
    model, chosen, curve, part = adapt(
        name, given, config, stride, inputs.text, inputs.valid.tokenizer, checkpoint
    )
    return Trained(model, chosen, curve, model.counts, part, model.description())


def fit_network(
    name: str,
    given: NetworkParams,
    shared: TrainParams,
    inputs: Inputs,
    scratch: Scratch,
) -> NeuralModel:
    """Train the network of this name. With a checkpoint, a run that was killed goes on."""
    config = plan(name, given, shared, inputs)
    config.require_trained(name)
    with repeatable(shared.threads, shared.device):
        if isinstance(given, PretrainedParams):
            done = _pretrained(name, given, config, inputs, scratch.checkpoint)
        else:
            done = _from_scratch(name, given, config, inputs, scratch)

    if done.curve and (best := best_point(done.curve)).valid_loss is not None:
        note(
            f"Best at step {best.step} of {done.curve[-1].step}: perplexity "
            f"{math.exp(best.valid_loss):.2f} on {done.validated_on}."
        )
    outcome = done.config | {
        "params": done.chosen.model_dump(),
        "still_improving": _setting_to_raise(name, given, done.chosen, done.curve),
    }
    done.model.record_training(name, config.model_copy(update=outcome), done.curve, done.counts)
    return done.model
