"""The small JSON files in which stages hand their findings to the report."""

from nextgram.project.layout import Corpus
from nextgram.storage.stamps import Lineage, R, Record, Stamp, read_json, write_json


def write_result(corpus: Corpus, name: str, lineage: Lineage, findings: Record | None) -> None:
    """Write one stage's findings. None writes the stamp alone."""
    write_json(corpus.results(name), Stamp(f"{name} result", lineage).header(findings))


def read_result(corpus: Corpus, name: str, lineage: Lineage, shape: type[R]) -> R:
    """Read what `write_result` wrote."""
    return read_json(corpus.results(name), Stamp(f"{name} result", lineage), shape)
