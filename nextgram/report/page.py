"""The report as one HTML page, with no script and nothing to load."""

import io
from pathlib import Path

from nextgram.evaluation.ranking import rank
from nextgram.models.registry import title
from nextgram.params import Params
from nextgram.report.findings import Findings
from nextgram.storage.settings import round_trip_yaml
from nextgram.views.html import environment
from nextgram.views.showcase import segments
from nextgram.views.text import colour


def _as_yaml(params: Params) -> str:
    """The values alone: a comment is no dependency of the report, so it could go stale here."""
    text = io.StringIO()
    round_trip_yaml().dump(params.tree(), text)
    return text.getvalue()


def render(corpora: dict[str, Findings], params: Params) -> str:
    """The page for the corpora's findings."""
    templates = environment(Path(__file__).parent / "templates")
    templates.filters.update(segments=segments)
    templates.globals.update(colour=colour, title=title, params=params)
    return templates.get_template("page.html").render(
        corpora=corpora,
        rankings={name: rank(found.evaluation.splits) for name, found in corpora.items()},
        params_text=_as_yaml(params),
    )
