"""compare: experiments side by side, as tables of their scores and of their samples."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from rich.console import RenderableType
from rich.table import Table

from nextgram.cli.output import Answer, plain, table
from nextgram.cli.plot import Plot, plot_view, shown
from nextgram.project.runs.comparison import Comparison, Row, compare_runs
from nextgram.project.runs.experiments import FAILED, SUCCESS, UNFINISHED
from nextgram.project.runs.run import Run
from nextgram.runtime.errors import UserError
from nextgram.views.text import figure, shortened

MIXED_VOCABULARIES = (
    "These runs have different vocabularies. Perplexity is per token, and falls as tokens get "
    "shorter or more words count as unknown. So compare it only within one of the tables below. "
    "Bits per byte (bpb) can be compared across them, where a tokenizer loses no text."
)


class Column(NamedTuple):
    """How one metric is shown."""

    title: str
    spell: Callable[[float], str]


def _bits(value: float) -> str:
    return figure(value, 4)


def _percent(share: float) -> str:
    return f"{figure(100 * share)}%"


# Valid comes first: it is the score to choose settings by.
COLUMNS = {
    "valid_bpb": Column("valid\nbpb", _bits),
    "valid_perplexity": Column("valid\nperplexity", figure),
    "valid_unknown_rate": Column("valid\nunknown", _percent),
    "test_bpb": Column("test\nbpb", _bits),
    "test_perplexity": Column("test\nperplexity", figure),
    "test_unknown_rate": Column("test\nunknown", _percent),
    "test_zero_share": Column("test\np = 0", _percent),
}
PERPLEXITIES = ("valid_perplexity", "test_perplexity")
WITH_UNKNOWN = ("valid_perplexity", "valid_unknown_rate", "test_perplexity", "test_unknown_rate")


def _settings(row: Row, keys: Iterable[str]) -> list[str]:
    return [shortened(f"{key}={shown(row.params.get(key))}", 40) for key in keys]


def _shared_keys(found: Comparison) -> list[str]:
    """The params that all later runs change alike from the first, such as a sweep's `networks`."""
    later = found.rows[1:]
    if len(later) < 2:
        return []
    return [key for key in found.keys if len({shown(row.params.get(key)) for row in later}) == 1]


def _own_changes(found: Comparison, row: Row) -> list[str]:
    """The first run lists all the params that differ, so that each difference has both sides."""
    first = found.rows[0]
    if row is first:
        return _settings(row, found.keys)
    changed = (key for key in found.keys if row.params.get(key) != first.params.get(key))
    return _settings(row, [key for key in changed if key not in _shared_keys(found)])


def _score_table(found: Comparison, rows: list[Row], wanted: Iterable[str]) -> Table:
    """A column for each of the wanted metrics that any of the runs has."""
    names = [name for name in wanted if any(name in found.metrics(row) for row in rows)]
    lines = []
    for row in rows:
        metrics = found.metrics(row)
        cells = [COLUMNS[name].spell(metrics[name]) if name in metrics else "-" for name in names]
        lines.append([row.name, "\n".join(_own_changes(found, row)), *cells])
    return table(["run", "params", *(f">{COLUMNS[name].title}" for name in names)], lines)


def _scores(found: Comparison) -> list[RenderableType]:
    """Perplexities under different vocabularies never share a column."""
    groups = found.by_vocabulary()
    left_out: tuple[str, ...] = ()
    if len(groups) > 1:
        left_out = PERPLEXITIES
    elif any("valid_bpb" in found.metrics(row) for row in found.rows):
        left_out = ("valid_perplexity",)  # bits per byte is the better score to choose by
    wanted = [name for name in COLUMNS if name not in left_out]
    view: list[RenderableType] = [_score_table(found, found.rows, wanted)]
    if shared := _settings(found.rows[-1], _shared_keys(found)):
        view.append(plain(f"All but {found.rows[0].name} also have {', '.join(shared)}."))
    if len(groups) > 1:
        view.append(plain(f"\n{MIXED_VOCABULARIES}", "yellow"))
        for vocabulary, rows in groups.items():
            view.append(plain(f"\nVocabulary {vocabulary}", "bold"))
            view.append(_score_table(found, rows, WITH_UNKNOWN))
    return view


def _sample_table(found: Comparison) -> Table:
    """The count of windows is shown only if it differs."""
    rows = [row for row in found.rows if found.metrics(row)]
    with_windows = len({row.windows for row in rows}) > 1
    lines = []
    for row in rows:
        windows = [f"{row.windows:,}"] if with_windows else []
        shares = [_percent(found.metrics(row)[name]) for name in ("distinct", "copied")]
        lines.append([row.name, *windows, *shares, shortened(row.sample or "", 100)])
    counted = [">windows"] if with_windows else []
    return table(["run", *counted, ">distinct", ">copied", "first sample"], lines)


def _why_no_scores(row: Row) -> RenderableType:
    if row.status == FAILED:
        return plain(f"{row.name} failed. See why: dvc queue logs {row.name}", "red")
    if row.status == UNFINISHED:
        reason = "its report stage has not run with these params"
        return plain(f"{row.name} has no scores: {reason}.", "yellow")
    return plain(f"{row.name} is {row.status}.", "yellow")


def compare(run: Run, corpus: str | None, model: str, plot: Plot, all_commits: bool) -> Answer:
    """One model's scores and first sample in each run, and the plot if one is wanted."""
    if plot.out and (not plot.param or plot.out.suffix.lower() not in (".svg", ".png", ".pdf")):
        raise UserError(
            "--out saves a plot as a picture.",
            "Give it with --plot PARAM, and a name that ends in .svg, .png or .pdf.",
        )
    found = compare_runs(run.root, run.corpus(corpus).name, model, all_commits)
    view: list[RenderableType] = []
    stretches = found.by_stretch()  # scores of different texts never share a table
    for stretch, part in stretches.items():
        if stretch or len(stretches) > 1:
            view.append(plain(f"Scored on {stretch or 'all held-out text'}", "bold"))
        view += [*_scores(part), plain("")]
    view.append(_sample_table(found))
    view += [_why_no_scores(row) for row in found.rows if row.status != SUCCESS]
    if plot.param:
        view += plot_view(found, plot.param, plot)
    return Answer(found.rows, view, f"{found.corpus}, {model}")
