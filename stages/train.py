"""Train one network on one corpus's windows."""

from stages._run import begin

import math

from nextgram.storage import artifact
from nextgram.runtime.errors import note
from nextgram.storage.layout import Corpus
from nextgram.models.neural import resume
from nextgram.models.neural.params import NETWORKS, TrainParams
from nextgram.models.neural.train import VALID_TOKENS, Material, train
from nextgram.tensors.embeddings import Embeddings
from nextgram.storage.tensor_files import write_arrays
from nextgram.tensors.windows import Windows, too_short
from nextgram.tokens.stream import Stream
from nextgram.tokens.tokenizer import load_tokenizer
from nextgram.tokens.vocab import read_counts


def main() -> None:
    params, (corpus_name, name) = begin("corpus", "network")
    settings, shared = NETWORKS[name].read(params, name), TrainParams.read(params, "train")
    corpus = Corpus(corpus_name)
    tokenizer = load_tokenizer(corpus.tokenizer)
    fingerprint = tokenizer.fingerprint
    material = Material(
        tokenizer,
        Windows(corpus.windows("train"), fingerprint),
        Embeddings.load(corpus.embeddings, fingerprint),
        read_counts(corpus.vocab, tokenizer),
        Stream(corpus.tokens, "valid", tokenizer).read(VALID_TOKENS),
    )
    length, dim = material.start.position.weight.shape
    config = artifact.stamp(
        "network",
        fingerprint,
        length=length,
        dim=dim,
        params=settings.model_dump(),
        train=shared.model_dump(),
    )
    inputs = [corpus.windows("train"), corpus.embeddings, corpus.vocab]
    checkpoint = resume.checkpoint_path(inputs, (name, config, material.valid.tolist()))

    weights, embeddings = (
        corpus.model(name, f"{f}.safetensors") for f in ("weights", "embeddings")
    )
    lines = ["step,train_loss,valid_loss"]
    if len(material.windows):
        model, curve = train(name, material, settings, shared, checkpoint)
        model.save_weights(weights)
        model.embeddings().save(embeddings, fingerprint)
        config["parameters"] = sum(weight.numel() for weight in model.network.parameters())
        lines += [
            f"{k},{loss:.4f},{'' if valid is None else f'{valid:.4f}'}" for k, loss, valid in curve
        ]
        if scored := [(valid, step) for step, _, valid in curve if valid is not None]:
            valid, step = min(scored)
            note(f"Best at step {step} of {curve[-1][0]}: valid perplexity {math.exp(valid):.1f}.")
    else:  # DVC needs every output, and the other models can still be built
        config["untrained"] = too_short("train", material.windows.facts["tokens"], length)
        for path in (weights, embeddings):
            write_arrays(path, {}, artifact.stamp("untrained", fingerprint))
        note(f"The {name} is left out: {config['untrained']}.")
    artifact.write_json(corpus.model(name, "config.json"), config)
    artifact.write_text(corpus.model(name, "loss.csv"), "\n".join(lines) + "\n")
    resume.clear(checkpoint)


if __name__ == "__main__":
    main()
