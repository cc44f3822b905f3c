"""From a corpus's windows to a trained network: settle each `auto`, train, and keep the record."""

import math
from dataclasses import dataclass
from pathlib import Path

from nextgram.models.neural import auto
from nextgram.models.neural.config import (
    LossPoint,
    NetworkConfig,
    best_point,
    was_still_improving,
)
from nextgram.models.neural.network_model import NetworkModel
from nextgram.models.neural.params import NetworkParams, TrainParams
from nextgram.models.neural.train import TrainingData, repeatable, train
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

    windows: WindowDataset  # of train
    valid: Stream
    counts: Array  # [ids] in train
    seeded: Embeddings
    embed: Settings  # the params that drew those


def _choose(name: str, given: NetworkParams, work: auto.Workload, effort: float) -> NetworkParams:
    """Settle every `auto` and say how. Refuse what cannot fit in memory."""
    chosen = auto.choose(given, work, effort)
    auto.require_memory_for(name, chosen, work)
    chosen = chosen.pinned()
    if keys := given.auto_keys():
        values = ", ".join(f"{key}={getattr(chosen, key)}" for key in keys)
        note(f"For {work.text.tokens:,} tokens of {work.text.types:,} types, auto chose {values}.")
    return chosen


def _setting_to_raise(
    name: str, given: NetworkParams, chosen: NetworkParams, curve: list[LossPoint]
) -> str | None:
    """The setting that ended the run, if the network was still improving then."""
    if not was_still_improving(curve):
        return None
    if curve[-1].step != chosen.steps:
        return f"{name}.epochs"
    return "train.effort" if given.steps == AUTO else f"{name}.steps"


def _note_best(curve: list[LossPoint], valid: Stream, scored: int) -> None:
    if curve and (best := best_point(curve)).valid_loss is not None:
        part = "valid"
        if valid.length > scored:
            part = f"the first {scored:,} of valid's {valid.length:,} tokens"
        perplexity = math.exp(best.valid_loss)
        note(
            f"Best at step {best.step} of {curve[-1].step}: perplexity {perplexity:.2f} on {part}."
        )


def plan(name: str, given: NetworkParams, shared: TrainParams, inputs: Inputs) -> NetworkConfig:
    """What is known of a network before it trains. `untrained` says if the text is too short."""
    length, dim = inputs.seeded.position.weight.shape
    windows = inputs.windows.facts
    lacks_windows = not windows.windows and given.steps != 0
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


def fit_network(
    name: str,
    given: NetworkParams,
    shared: TrainParams,
    inputs: Inputs,
    checkpoint: Path | None = None,
) -> NetworkModel:
    """Train the network of this name. With a `checkpoint` file, a run that was killed goes on."""
    config = plan(name, given, shared, inputs)
    config.require_trained(name)
    text, windows = TextSize.of(inputs.counts), max(1, len(inputs.windows))
    work = auto.Workload(text, windows, config.length, config.dim)
    chosen = _choose(name, given, work, shared.effort)

    valid = inputs.valid.read(auto.validated_tokens(config.scored_tokens))
    data = TrainingData(inputs.valid.tokenizer, inputs.windows, inputs.seeded, inputs.counts, valid)
    with repeatable(shared):
        model, curve = train(name, data, chosen, shared, checkpoint)
    _note_best(curve, inputs.valid, len(valid))

    outcome = {
        "length": len(model.network.position),
        "dim": model.network.token.shape[1],
        "params": chosen.model_dump(),
        "parameters": sum(weight.numel() for weight in model.network.parameters()),
        "still_improving": _setting_to_raise(name, given, chosen, curve),
    }
    model.record_training(name, config.model_copy(update=outcome), curve, inputs.counts)
    return model
