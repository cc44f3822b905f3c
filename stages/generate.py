"""Sample text from every model of a corpus."""

from stages._run import begin

from nextgram.generation import samples
from nextgram.report import results
from nextgram.storage.layout import Corpus
from nextgram.models.catalog import Models
from nextgram.phrases.index import PhraseIndex
from nextgram.generation.files import write_samples
from nextgram.generation.sampler import GenerateParams

SHOWN = 6  # prompts in the report


def main() -> None:
    params, (name,) = begin("corpus")
    corpus, settings = Corpus(name), GenerateParams.read(params, "generate")
    models = Models(corpus, params["networks"], repeatable=True)
    fingerprint, index = models.tokenizer.fingerprint, PhraseIndex(corpus.index, models.tokenizer)
    for prompt in settings.prompts:
        samples.note_prompt(models.tokenizer, prompt)

    findings = {}
    for model_name, model in models.usable(models.names)[0].items():
        by_prompt = [
            samples.generate(model, index, prompt, settings) for prompt in settings.prompts
        ]
        made = [each for group in by_prompt for each in group]
        title = f"{name}, {model_name}, temperature {settings.temperature:g}"
        write_samples(corpus.samples, model_name, title, made, fingerprint)
        findings[model_name] = {
            "metrics": samples.measure(made),
            "samples": [group[:3] for group in by_prompt[:SHOWN]],
            "ladder": samples.ladder(model, index, settings.prompts[0], settings),
        }
    results.write(corpus, "generate", fingerprint, {"models": findings})


if __name__ == "__main__":
    main()
