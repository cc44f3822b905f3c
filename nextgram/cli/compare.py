"""compare: experiments side by side, as tables of their scores and of their samples."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from nextgram.cli.output import Answer, plain, table
from nextgram.cli.paper_table import text_tables
from nextgram.cli.plot import Plot, plot_view
from nextgram.project.runs.comparison import Comparison, Row
from nextgram.project.runs.experiments import FAILED, SUCCESS, UNFINISHED
from nextgram.project.runs.grid import shown
from nextgram.project.runs.results import SEEDS, results
from nextgram.project.runs.sizes import ModelSize
from nextgram.views.text import figure, shortened

MIXED_VOCABULARIES = (
    "These runs have different vocabularies. Perplexity is per token, and falls as tokens get "
    "shorter or more words count as unknown. So compare it only within one of the tables below. "
    "Bits per byte (bpb) can be compared across them, where a tokenizer loses no text."
)
MIXED_TEXTS = (
    "These runs were scored on different held-out text, so each text has a table of its own. "
    "No score in one can be compared with a score in another."
)


class Column(NamedTuple):
    """How one metric is shown."""

    title: str
    format: Callable[[float], str]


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
    first, *later = found.rows
    if len(later) < 2:
        return []
    changed = (key for key in found.keys if later[0].params.get(key) != first.params.get(key))
    return [key for key in changed if len({shown(row.params.get(key)) for row in later}) == 1]


def _own_settings(found: Comparison, row: Row) -> list[str]:
    """Every param that differs, but those that a line below the table gives for all later runs."""
    shared = [] if row is found.rows[0] else _shared_keys(found)
    return _settings(row, [key for key in found.keys if key not in shared])


def _score_table(found: Comparison, rows: list[Row], wanted: Iterable[str]) -> Table:
    """A column for each of the wanted metrics that any of the runs has."""
    names = [name for name in wanted if any(name in found.metrics(row) for row in rows)]
    lines = []
    for row in rows:
        metrics = found.metrics(row)
        cells = [COLUMNS[name].format(metrics[name]) if name in metrics else "-" for name in names]
        lines.append([row.name, "\n".join(_own_settings(found, row)), *cells])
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
            view.append(plain(f"\nVocabulary {vocabulary}: {rows[0].tokens}", "bold"))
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


def _score_tables(found: Comparison) -> list[RenderableType]:
    """Scores of different texts never share a table."""
    texts = found.by_text()
    view: list[RenderableType] = [plain(f"{MIXED_TEXTS}\n", "yellow")] if len(texts) > 1 else []
    for text, part in texts.items():
        if len(texts) > 1 or any(row.stretch for row in part.rows):
            view.append(plain(f"Scored on {text}", "bold"))
        view += [*_scores(part), plain("")]
    return view


def _seed_tables(found: Comparison) -> list[RenderableType]:
    """The mean and spread of every model that was trained with several seeds."""
    rows = [row for row in results(found, found.models) if row.seeds > 1]
    keys = [
        key
        for key in found.keys
        if key in SEEDS or len({shown(row.params.get(key)) for row in rows}) > 1
    ]
    view: list[RenderableType] = []
    for each in text_tables([replace(row, size=ModelSize()) for row in rows], keys, found.corpus):
        headers = [
            header if column < each.labels else ">" + header.replace(" ", "\n", 1)
            for column, header in enumerate(each.headers)
        ]
        view += [plain("Over seeds", "bold"), table(headers, each.rows)]
        view += [plain(each.caption, "dim"), plain("")]
    return view


def _why_no_scores(row: Row) -> Text:
    if row.status == FAILED:  # a sweep's cell leaves no commit, and the sweep has said why
        why = f" See why: dvc queue logs {row.name}" if row.rev else ""
        return plain(f"{row.name} failed.{why}", "red")
    if row.status == UNFINISHED:
        reason = "its report stage has not run with these params"
        return plain(f"{row.name} has no scores: {reason}.", "yellow")
    return plain(f"{row.name} is {row.status}.", "yellow")


def warnings(found: Comparison) -> list[Text]:
    """The runs that have no scores, and those whose params do not explain their scores."""
    said = [_why_no_scores(row) for row in found.rows if row.status != SUCCESS]
    said += [plain(leak, "yellow") for leak in found.leaks()]
    first_with: dict[str, Row] = {}
    for row in found.rows:
        if row.scores:
            twin = first_with.setdefault(repr([row.params.get(key) for key in found.keys]), row)
            if twin.origin != row.origin and twin.scores != row.scores:
                differs = f"{row.name} has the params of {twin.name}, but other code or text."
                said.append(plain(differs, "yellow"))
    return said


def moved_models(found: Comparison) -> list[str]:
    """The models whose scores differ between the runs that have them."""

    def scores(model: str) -> set[tuple[float | None, ...]]:
        rows = (row for row in found.rows if model in row.scores)
        return {tuple(map(row.scores[model].get, COLUMNS)) for row in rows}

    return [model for model in found.models if len(scores(model)) > 1]


def compare(found: Comparison, plot: Plot | None = None, others: Sequence[str] = ()) -> Answer:
    """One model's scores and first sample in each run, and the scores of any `others`."""
    view: list[RenderableType] = []
    for model in (found.model, *others):
        if others:
            view.append(plain(model, "bold underline"))
        view += _score_tables(replace(found, model=model))
    view += [*_seed_tables(found), _sample_table(found), *warnings(found)]
    if plot and plot.param:
        view += plot_view(found, plot.param, plot)
    return Answer(found.rows, view, f"{found.corpus}, {found.model}")
