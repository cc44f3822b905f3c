"""The report as one HTML page, with no script and nothing to load."""

import io
import zlib
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from ruamel.yaml import YAML

from nextgram.storage.artifact import Json
from nextgram.runtime.errors import printable
from nextgram.views.text import gloss, segments, visible
from nextgram.views import charts
from nextgram.evaluation.ranking import TITLES, rank
from nextgram.tokens.tokenizer import END_OF_TEXT


def _as_yaml(params: dict[str, Any]) -> str:
    """The values alone: a comment is no dependency of the report, so it could go stale here."""
    yaml, text = YAML(typ="rt"), io.StringIO()
    yaml.dump(params, text)
    return text.getvalue()


def render(corpora: dict[str, Json], params: dict[str, Any]) -> str:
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
        gloss=gloss,
        shade=lambda token: zlib.crc32(token.encode()) % 6,
        number=lambda value, digits=0: f"{value:,.{digits}f}",
        percent=lambda value, digits=0: f"{value:.{digits}%}",
    )
    environment.globals.update(charts=charts, titles=TITLES, params=params)
    return environment.get_template("page.html").render(
        corpora=corpora,
        rankings={name: rank(found["evaluate"]) for name, found in corpora.items()},
        params_text=_as_yaml(params),
    )
