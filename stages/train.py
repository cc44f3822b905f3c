"""Train one network on one corpus's windows."""

from stages._run import stage

from nextgram.corpus.text import CleanText
from nextgram.models.neural import resume
from nextgram.models.neural.config import NetworkConfig, write_config, write_curve
from nextgram.models.neural.fit import Inputs, fit_network, plan
from nextgram.models.neural.timeline import TIMELINE, write_timeline
from nextgram.models.neural.train import Scratch
from nextgram.params import Params
from nextgram.project.layout import CHECKED, Corpus
from nextgram.project.live import own_timeline
from nextgram.runtime import machine
from nextgram.runtime.errors import note
from nextgram.storage.stamps import Lineage, Stamp
from nextgram.storage.tensor_files import read_array_metadata, write_arrays
from nextgram.tensors.embeddings import Embeddings
from nextgram.tensors.params import EmbeddingMetadata
from nextgram.tensors.windows import Windows
from nextgram.tokens.loading import load_tokenizer
from nextgram.tokens.stream import Stream
from nextgram.tokens.vocab import read_counts


def _leave_out(corpus: Corpus, name: str, lineage: Lineage, config: NetworkConfig) -> None:
    """DVC needs every output, and the other models can still be built."""
    for file in ("weights.safetensors", "embeddings.safetensors"):
        write_arrays(corpus.model(name, file), {}, Stamp("untrained", lineage))
    write_config(corpus, name, lineage, config)
    write_curve(corpus, name, [])
    write_timeline(corpus.model(name, TIMELINE), lineage, None)
    note(f"The {name} is left out: {config.untrained}.")


@stage
def main(params: Params, corpus: Corpus, network: str) -> None:
    given, tokenizer = params.networks[network], load_tokenizer(corpus.tokenizer)
    lineage = tokenizer.lineage
    inputs = Inputs(
        text=CleanText(corpus.text, lineage),
        windows=Windows(corpus.windows("train"), lineage),
        valid=Stream(corpus.tokens, "valid", tokenizer),
        counts=read_counts(corpus.vocab, tokenizer),
        seeded=Embeddings.load(corpus.embeddings, lineage),
        embed=read_array_metadata(
            corpus.embeddings, Stamp("embeddings", lineage), EmbeddingMetadata
        ).settings,
    )
    if (config := plan(network, given, params.train, inputs)).untrained:
        _leave_out(corpus, network, lineage, config)
        return

    # DVC deletes a stage's outputs before it runs, so the state to resume from lives outside them.
    checkpoint = resume.checkpoint_path(
        machine.workspace() / machine.SCRATCH / "resume",
        [corpus.windows("train"), corpus.embeddings, corpus.vocab, CHECKED / "train"],
        (network, given, params.train),
    )
    with own_timeline(corpus.name, network) as live:
        model = fit_network(network, given, params.train, inputs, Scratch(checkpoint, live))

    model.save(corpus, network, lineage)
    embeddings = corpus.model(network, "embeddings.safetensors")
    if given.reference:  # its vectors are among the published weights, which are stored once
        write_arrays(embeddings, {}, Stamp("published", lineage))
    else:
        model.embeddings().save(embeddings, lineage)
    resume.clear(checkpoint)


if __name__ == "__main__":
    main()
