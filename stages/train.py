"""Train one network on one corpus's windows."""

from stages._run import stage

import math

from nextgram.models.neural import resume
from nextgram.models.neural.config import NetworkConfig
from nextgram.models.neural.train import VALID_TOKENS, Material, train
from nextgram.params import Params
from nextgram.runtime.errors import note
from nextgram.storage.disk import write_text
from nextgram.storage.layout import Corpus
from nextgram.storage.stamps import Stamp, write_json
from nextgram.storage.tensor_files import read_array_facts, write_arrays
from nextgram.tensors.embeddings import Embeddings
from nextgram.tensors.params import EmbeddingFacts
from nextgram.tensors.windows import Windows, too_short
from nextgram.tokens.stream import Stream
from nextgram.tokens.tokenizer import load_tokenizer
from nextgram.tokens.vocab import read_counts


@stage
def main(params: Params, corpus: Corpus, network: str) -> None:
    settings, tokenizer = params.networks[network], load_tokenizer(corpus.tokenizer)
    lineage = tokenizer.lineage
    material = Material(
        tokenizer,
        Windows(corpus.windows("train"), lineage),
        Embeddings.load(corpus.embeddings, lineage),
        read_counts(corpus.vocab, tokenizer),
        Stream(corpus.tokens, "valid", tokenizer).read(VALID_TOKENS),
    )
    seeded = read_array_facts(corpus.embeddings, Stamp("embeddings", lineage), EmbeddingFacts)
    length, dim = material.start.position.weight.shape
    config = NetworkConfig(
        length=length,
        dim=dim,
        params=settings.model_dump(),
        train=params.train.model_dump(),
        inputs=material.windows.facts.settings | seeded.settings,
    )
    inputs = [corpus.windows("train"), corpus.embeddings, corpus.vocab]
    checkpoint = resume.checkpoint_path(inputs, (network, config, material.valid.tolist()))

    weights = corpus.model(network, "weights.safetensors")
    embeddings = corpus.model(network, "embeddings.safetensors")
    lines = ["step,train_loss,valid_loss"]
    if len(material.windows):
        model, curve = train(network, material, settings, params.train, checkpoint)
        model.save_weights(weights)
        model.embeddings().save(embeddings, lineage)
        parameters = sum(weight.numel() for weight in model.network.parameters())
        config = config.model_copy(update={"parameters": parameters})
        lines += [
            f"{k},{loss:.4f},{'' if valid is None else f'{valid:.4f}'}" for k, loss, valid in curve
        ]
        if scored := [(valid, step) for step, _, valid in curve if valid is not None]:
            valid, step = min(scored)
            note(f"Best at step {step} of {curve[-1][0]}: valid perplexity {math.exp(valid):.1f}.")
    else:  # DVC needs every output, and the other models can still be built
        reason = too_short("train", material.windows.facts.tokens, length)
        config = config.model_copy(update={"untrained": reason})
        for path in (weights, embeddings):
            write_arrays(path, {}, Stamp("untrained", lineage))
        note(f"The {network} is left out: {reason}.")
    write_json(corpus.model(network, "config.json"), Stamp("network", lineage).header(config))
    write_text(corpus.model(network, "loss.csv"), "\n".join(lines) + "\n")
    resume.clear(checkpoint)


if __name__ == "__main__":
    main()
