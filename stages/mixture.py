"""Fit the weights of the mixture on the valid split."""

from stages._run import begin

from nextgram.storage import artifact
from nextgram.report import results
from nextgram.runtime.errors import note
from nextgram.storage.layout import Corpus
from nextgram.models.mixture import FIT_TOKENS, Mixture, MixtureParams, fit_weights
from nextgram.models.catalog import Models
from nextgram.tokens.stream import Stream


def main() -> None:
    params, (name,) = begin("corpus")
    corpus, span = Corpus(name), MixtureParams.read(params, "mixture").cache
    models = Models(corpus, params["networks"], repeatable=True)
    parts, _ = models.usable(models.networks)
    weights: dict[str, float] = {}
    if parts:
        if models.ngram.smoothed:  # after an unseen context, mle has no distribution to mix
            parts = {"ngram": models.ngram, **parts}
        valid = Stream(corpus.tokens, "valid", models.tokenizer).read(FIT_TOKENS)
        fitted = fit_weights(Mixture(list(parts.values()), span).components(valid, {}))
        weights = dict(zip([*parts, "cache"], fitted.tolist(), strict=False))
        note(
            "Weights: " + ", ".join(f"{part} {share:.2f}" for part, share in weights.items()) + "."
        )
    fingerprint = models.tokenizer.fingerprint
    config = artifact.stamp("mixture", fingerprint, models=list(parts), cache=span, weights=weights)
    artifact.write_json(corpus.mixture, config)
    results.write(corpus, "mixture", fingerprint, {"weights": weights})


if __name__ == "__main__":
    main()
