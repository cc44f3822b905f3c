"""The report as one HTML page, with no script and nothing to load."""

import io
import zlib
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from nextgram.escaping import printable
from nextgram.evaluation.ranking import rank
from nextgram.models.registry import title
from nextgram.params import Params
from nextgram.report.findings import Findings
from nextgram.storage.settings import round_trip_yaml
from nextgram.tokens.tokenizer import END_OF_TEXT
from nextgram.views.showcase import segments
from nextgram.views.text import colour, figure, visible


def _as_yaml(params: Params) -> str:
    """The values alone: a comment is no dependency of the report, so it could go stale here."""
    text = io.StringIO()
    round_trip_yaml().dump(params.tree(), text)
    return text.getvalue()


def render(corpora: dict[str, Findings], params: Params) -> str:
    """The page for the corpora's findings."""
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        visible=lambda token: "¶" if token == END_OF_TEXT else visible(token),
        printable=printable,
        segments=segments,
        figure=figure,
        shade=lambda token: zlib.crc32(token.encode()) % 6,
        number=lambda value, digits=0: f"{value:,.{digits}f}",
        percent=lambda value, digits=0: f"{value:.{digits}%}",
    )
    environment.globals.update(colour=colour, title=title, params=params)
    return environment.get_template("page.html").render(
        corpora=corpora,
        rankings={name: rank(found.evaluation.splits) for name, found in corpora.items()},
        params_text=_as_yaml(params),
    )
