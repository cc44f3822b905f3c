"""compare --plot: one metric against one param, as bars in the terminal and as a picture."""

import shlex
from pathlib import Path
from typing import NamedTuple

from rich.console import RenderableType

from nextgram.cli.output import bar, plain, table
from nextgram.project.runs.comparison import Comparison, Row
from nextgram.project.runs.grid import shown
from nextgram.runtime.errors import UserError
from nextgram.storage.settings import unknown_name
from nextgram.storage.splits import HELD_OUT
from nextgram.views.text import figure

Lines = dict[str, list[Row]]  # runs by their setting of the params that are not plotted


class Plot(NamedTuple):
    """What to plot. Without a `metric`, it is the score to choose settings by."""

    param: str | None
    metric: str | None
    out: Path | None

    def check(self) -> None:
        """Refuse a picture that could not be saved."""
        if self.out and (not self.param or self.out.suffix.lower() not in (".svg", ".png", ".pdf")):
            raise UserError(
                "--out saves a plot as a picture.",
                "Give it with --plot PARAM, and a name that ends in .svg, .png or .pdf. To save a "
                "table, redirect it: `--format csv > table.csv`.",
            )


def _lines(found: Comparison, param: str, rows: list[Row]) -> Lines:
    """One line for each setting of the other params that can matter."""
    others = [key for key in found.keys if key != param and found.can_matter(key)]
    lines: Lines = {}
    for row in rows:
        label = ", ".join(f"{key}={shown(row.params.get(key))}" for key in others)
        lines.setdefault(label, []).append(row)
    # A lone point belongs to a sweep of another param, and shows nothing about this one.
    sweeps = {
        label: line
        for label, line in lines.items()
        if len({shown(row.params.get(param)) for row in line}) > 1
    }
    return sweeps or lines


def _one_vocabulary(lines: Lines) -> bool:
    return len({row.vocabulary or row.name for line in lines.values() for row in line}) == 1


def _default_metric(found: Comparison, param: str) -> str:
    lines = _lines(found, param, [row for row in found.rows if found.metrics(row)])
    in_bits = all("valid_bpb" in found.metrics(row) for line in lines.values() for row in line)
    return "valid_bpb" if in_bits and not _one_vocabulary(lines) else "valid_perplexity"


def _refuse_mixed_texts(lines: Lines, metric: str) -> None:
    rows = [row for line in lines.values() for row in line]
    alike = [row.name for row in rows if row.scored_on == rows[-1].scored_on]
    if not metric.startswith(HELD_OUT) or len(alike) == len(rows):
        return
    if len({row.held_out for row in rows}) == 1:
        remedy = "Lower split.valid and split.test until every run scores them whole."
    else:
        remedy = f"Name runs that share one, as in `nextgram compare {shlex.join(alike)}`."
    raise UserError("These runs were scored on different held-out text.", remedy)


def _refuse_mixed_perplexities(found: Comparison, lines: Lines, metric: str) -> None:
    if "perplexity" not in metric or _one_vocabulary(lines):
        return
    bits = metric.replace("perplexity", "bpb")
    if all(bits in found.metrics(row) for line in lines.values() for row in line):
        remedy = f"Plot bits per byte, which can: `--metric {bits}`."
    else:
        remedy = (
            "A model of words looks better the more of them it calls unknown: see that with "
            f"`--metric {metric.partition('_')[0]}_unknown_rate`. To choose a vocabulary's size, "
            "sweep tokenize.vocab_size with the bpe tokenizer, which has bits per byte."
        )
    raise UserError(
        "These runs have different vocabularies, so their perplexities cannot be compared.", remedy
    )


def _points(
    found: Comparison, lines: Lines, param: str, metric: str
) -> dict[str, list[tuple[float | str, float]]]:
    """Each line's points in order: by number if all values of the param are numbers."""
    values = [row.params.get(param) for line in lines.values() for row in line]
    numeric = all(type(value) in (int, float) for value in values)

    def point(row: Row) -> tuple[float | str, float]:
        value = row.params[param] if numeric else shown(row.params.get(param))
        return value, found.metrics(row)[metric]

    return {label: sorted(set(map(point, line))) for label, line in lines.items()}


def plot_view(found: Comparison, param: str, wanted: Plot) -> list[RenderableType]:
    """The bars. It also saves the picture, if one is wanted."""
    if param not in found.keys:
        raise UserError(
            "--plot needs a param that differs between the runs.",
            unknown_name(param, found.keys) if found.keys else "Run some with `nextgram sweep`.",
        )
    metric = wanted.metric or _default_metric(found, param)
    known = dict.fromkeys(name for row in found.rows for name in found.metrics(row))
    if metric not in known:
        remedy = unknown_name(metric, known) if known else "Finish one with `dvc exp run`."
        raise UserError(f"No run has the metric {metric!r}.", remedy)
    lines = _lines(found, param, [row for row in found.rows if metric in found.metrics(row)])
    _refuse_mixed_texts(lines, metric)
    _refuse_mixed_perplexities(found, lines, metric)

    points = _points(found, lines, param, metric)
    top = max(y for line in points.values() for _, y in line) or 1
    view: list[RenderableType] = []
    for label, line in points.items():
        rows = ([x, figure(y, 3 if "bpb" in metric else 1), bar(y / top)] for x, y in line)
        view += [plain(""), plain(label, "dim"), table([f">{param}", f">{metric}", ""], rows)]
    if wanted.out:
        from nextgram.views.charts import against_param

        against_param(points, param, f"{found.model} {metric}", wanted.out)
        view.append(plain(f"Saved the plot as {wanted.out}."))
    return view
