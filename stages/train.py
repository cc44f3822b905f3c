"""Train one network on one corpus's windows."""

from stages._run import stage

import math
from functools import partial

from nextgram.models.neural import auto, resume
from nextgram.models.neural.config import (
    LossPoint,
    NetworkConfig,
    best_point,
    was_still_improving,
    write_curve,
)
from nextgram.models.neural.params import NetworkParams
from nextgram.models.neural.train import TrainingData, train
from nextgram.params import Params
from nextgram.runtime.errors import note
from nextgram.storage.layout import Corpus
from nextgram.storage.stamps import Lineage, Stamp, write_json
from nextgram.storage.tensor_files import read_array_facts, write_arrays
from nextgram.tensors.embeddings import Embeddings
from nextgram.tensors.params import AUTO, EmbeddingFacts, TextSize
from nextgram.tensors.windows import Windows, too_short
from nextgram.tokens.loading import load_tokenizer
from nextgram.tokens.stream import Stream
from nextgram.tokens.vocab import read_counts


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


def _leave_out(corpus: Corpus, name: str, lineage: Lineage, config: NetworkConfig) -> None:
    """DVC needs every output, and the other models can still be built."""
    for file in ("weights.safetensors", "embeddings.safetensors"):
        write_arrays(corpus.model(name, file), {}, Stamp("untrained", lineage))
    write_json(corpus.model(name, "config.json"), Stamp("network", lineage).header(config))
    write_curve(corpus, name, [])
    note(f"The {name} is left out: {config.untrained}.")


@stage
def main(params: Params, corpus: Corpus, network: str) -> None:
    given, tokenizer = params.networks[network], load_tokenizer(corpus.tokenizer)
    lineage, valid = tokenizer.lineage, Stream(corpus.tokens, "valid", tokenizer)
    shared, counts = params.train, read_counts(corpus.vocab, tokenizer)
    text = TextSize.of(counts)
    scored_tokens = auto.scored_tokens(given, text, shared.effort)
    data = TrainingData(
        tokenizer,
        Windows(corpus.windows("train"), lineage),
        Embeddings.load(corpus.embeddings, lineage),
        counts,
        valid.read(auto.validated_tokens(scored_tokens)),
    )
    seeded = read_array_facts(corpus.embeddings, Stamp("embeddings", lineage), EmbeddingFacts)
    length, dim = data.seeded.position.weight.shape
    config = partial(
        NetworkConfig,
        train=shared,
        auto=given.auto_keys(),
        inputs=data.windows.facts.settings | seeded.settings | given.settings(network),
        scored_tokens=scored_tokens,
        reference=given.reference,
    )
    if not len(data.windows) and given.steps != 0:
        reason = too_short("train", data.windows.facts.tokens, length)
        untrained = config(length=length, dim=dim, params=given.model_dump(), untrained=reason)
        _leave_out(corpus, network, lineage, untrained)
        return

    work = auto.Workload(text, max(1, len(data.windows)), length, dim)
    chosen = _choose(network, given, work, shared.effort)
    files = [corpus.windows("train"), corpus.embeddings, corpus.vocab]
    checkpoint = resume.checkpoint_path(files, (network, chosen, shared, data.valid.tolist()))
    model, curve = train(network, data, chosen, shared, checkpoint)
    _note_best(curve, valid, len(data.valid))

    model.save_weights(corpus.model(network, "weights.safetensors"))
    embeddings = corpus.model(network, "embeddings.safetensors")
    if given.reference:  # its vectors are among the published weights, which are stored once
        write_arrays(embeddings, {}, Stamp("published", lineage))
    else:
        model.embeddings().save(embeddings, lineage)
    trained = config(
        length=len(model.network.position),
        dim=model.network.token.shape[1],
        params=chosen.model_dump(),
        parameters=sum(weight.numel() for weight in model.network.parameters()),
        still_improving=_setting_to_raise(network, given, chosen, curve),
    )
    write_json(corpus.model(network, "config.json"), Stamp("network", lineage).header(trained))
    write_curve(corpus, network, curve)
    resume.clear(checkpoint)


if __name__ == "__main__":
    main()
