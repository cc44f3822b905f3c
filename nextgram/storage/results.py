"""The small JSON files in which stages hand their findings to the report."""

from nextgram.storage.layout import Corpus
from nextgram.storage.stamps import Lineage, R, Record, Stamp, read_json, write_json


class Drawings(Record):
    """The charts of a stage's findings, as SVG by name.

    The stage draws them, since the report runs after every change and Matplotlib is slow to start.
    """

    charts: dict[str, str]


def write_result(
    corpus: Corpus, name: str, lineage: Lineage, findings: Record | None, **charts: str
) -> None:
    """Write one stage's findings and charts. None writes the stamp alone."""
    header = Stamp(f"{name} result", lineage).header(findings)
    write_json(corpus.results(name), header | {"charts": charts})


def read_result(corpus: Corpus, name: str, lineage: Lineage, shape: type[R]) -> R:
    """Read what `write_result` wrote."""
    return read_json(corpus.results(name), Stamp(f"{name} result", lineage), shape)
