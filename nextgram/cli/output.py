"""Printing an answer for people or as JSON. Users' text is never read as markup or as a control."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from nextgram.storage.artifact import Json
from nextgram.runtime.errors import printable
from nextgram.views.text import segments, visible

SHADES = ("153", "157", "223", "218", "183", "159")
STYLES = {"prompt": "bold", "new": "", "copied": "underline yellow"}
BAR = 16  # characters


def _console(stderr: bool = False) -> Console:
    console = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 160
    return console


class Answer(NamedTuple):
    data: Any
    view: Sequence[RenderableType]
    about: str = ""  # goes to standard error, so that a pipe gets the answer alone

    def print(self, as_json: bool = False) -> None:
        if as_json:
            print(json.dumps(self.data, indent=1, allow_nan=False))
            return
        if self.about:
            _console(stderr=True).print(plain(self.about, "dim"), soft_wrap=True)
        console = _console()
        for part in self.view:
            console.print(part, soft_wrap=isinstance(part, Text))


def plain(text: object, style: str = "") -> Text:
    return Text(printable(str(text)), style)


def chips(labels: Iterable[str], first_shade: int = 0) -> Text:
    """Tokens side by side, told apart by colour, and by a gap where there is no colour."""
    shaded = (
        Text(visible(label), f"black on color({SHADES[place % len(SHADES)]})")
        for place, label in enumerate(labels, first_shade)
    )
    return Text(" ").join(shaded)


def bar(share: float, style: str = "cyan") -> Text:
    whole, eighths = divmod(round(max(0.0, min(1.0, share)) * BAR * 8), 8)
    if (sys.stdout.encoding or "utf-8").lower() != "utf-8":
        return Text("#" * whole, style)
    return Text("█" * whole + " ▏▎▍▌▋▊▉"[eighths].strip(), style)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    """A header that starts with > marks numbers. They, bars and names of runs never wrap."""
    result = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for header in headers:
        numbers = header.startswith(">")
        result.add_column(
            plain(header.removeprefix(">")),
            justify="right" if numbers else "left",
            overflow="fold",
            no_wrap=numbers or header in ("", "run"),
        )
    for row in rows:
        result.add_row(*(cell if isinstance(cell, Text) else plain(cell) for cell in row))
    return result


def sample_list(samples: Sequence[Json]) -> list[Text]:
    """Several samples get a numbered rule each, since a sample may hold blank lines itself."""
    view = []
    for number, sample in enumerate(samples, 1):
        view += [plain(f"--- {number} ---", "dim")] * (len(samples) > 1)
        view.append(Text.assemble(*((words, STYLES[kind]) for words, kind in segments(sample))))
    return view


def shortened(text: str, length: int) -> str:
    line = " ".join(text.split())
    return line if len(line) <= length else f"{line[: length - 1]}…"


def place(found: Json) -> str:
    return f"{found['file']}:{found['line']}"


def sources(samples: Sequence[Json]) -> str:
    places = dict.fromkeys(place(span) for each in samples for span in each["spans"])
    return f"; copies spans from {', '.join(list(places)[:5])}" if places else ""
