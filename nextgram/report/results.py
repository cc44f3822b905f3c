"""The small JSON files in which stages hand their findings to the report."""

from nextgram.storage import artifact
from nextgram.storage.artifact import Json
from nextgram.storage.layout import Corpus

STAGES = ("describe", "windows", "mixture", "evaluate", "probe", "generate")


def write(corpus: Corpus, stage: str, fingerprint: str, findings: Json) -> None:
    artifact.write_json(
        corpus.results(stage), artifact.stamp(f"{stage} result", fingerprint) | findings
    )


def read(corpus: Corpus, stage: str, fingerprint: str | None = None) -> Json:
    return artifact.read_json(corpus.results(stage), f"{stage} result", fingerprint)


def read_all(corpus: Corpus) -> Json:
    fingerprint = read(corpus, STAGES[0])["tokenizer"]
    return {stage: read(corpus, stage, fingerprint) for stage in STAGES}
