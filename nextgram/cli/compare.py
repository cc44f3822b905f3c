"""compare: experiments side by side, and one metric against one param."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from rich.console import RenderableType

from nextgram.cli.output import Answer, bar, plain, table
from nextgram.project import experiments
from nextgram.project.experiments import Json
from nextgram.project.run import Run
from nextgram.runtime.errors import UserError
from nextgram.storage.settings import unknown_name
from nextgram.views.text import shortened

# Valid comes first: it is the score to choose settings by.
COLUMNS = {
    "valid_bpb": ("valid\nbpb", ".4f"),
    "valid_perplexity": ("valid\nperplexity", ",.1f"),
    "test_bpb": ("test\nbpb", ".4f"),
    "test_perplexity": ("test\nperplexity", ",.1f"),
    "test_zero_share": ("test\np = 0", ".0%"),
}
FOR_NETWORKS = ("networks", "embed", "train", "rnn", "transformer", "mixture")
WITHOUT_SCORES = {
    "failed": ("failed. See why: dvc queue logs {name}", "red"),
    "unfinished": ("has no scores: its report stage has not run with these params.", "yellow"),
}


class Plot(NamedTuple):
    param: str | None
    metric: str
    out: Path | None


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _changes(runs: list[Json], keys: list[str]) -> tuple[list[str], list[list[str]]]:
    """What all later runs change from the first, and what each changes besides.

    The first run lists its own values of all those params, so that each difference has both sides.
    """

    def settings(run: Json, among: list[str]) -> list[str]:
        return [shortened(f"{key}={_shown(run['params'].get(key))}", 40) for key in among]

    first, *later = runs
    changed = [[k for k in keys if run["params"].get(k) != first["params"].get(k)] for run in later]
    shared = [
        k for k in keys if len(later) > 1 and len({_shown(r["params"].get(k)) for r in later}) == 1
    ]
    own = [[key for key in each if key not in shared] for each in changed]
    rows = [settings(run, each) for run, each in zip(later, own, strict=True)]
    return settings(runs[-1], shared), [settings(first, keys), *rows]


def _tables(runs: list[Json], keys: list[str], model: str) -> list[RenderableType]:
    found = [run["scores"].get(model, {}) for run in runs]
    columns = {key: style for key, style in COLUMNS.items() if any(key in each for each in found)}
    if "valid_bpb" in columns:  # the better score to choose by, where the tokenizer has it
        columns.pop("valid_perplexity", None)
    shared, changes = _changes(runs, keys)
    windows = len({run["windows"] for run in runs} - {None}) > 1
    score_rows, sample_rows = [], []
    for run, scores, changed in zip(runs, found, changes, strict=True):
        cells = [
            format(scores[k], style) if k in scores else "-" for k, (_, style) in columns.items()
        ]
        score_rows.append([run["name"], "\n".join(changed), *cells])
        if scores:
            shares = [f"{scores[key]:.0%}" for key in ("distinct", "copied")]
            counted = [f"{run['windows']:,}"] * windows
            sample_rows.append(
                [run["name"], *counted, *shares, shortened(run["sample"] or "", 100)]
            )

    view: list[RenderableType] = [
        table(["run", "params", *(f">{title}" for title, _ in columns.values())], score_rows),
        plain(f"All but {runs[0]['name']} also have {', '.join(shared)}.\n" if shared else ""),
        table(
            ["run", *[">windows"] * windows, ">distinct", ">copied", "first sample"], sample_rows
        ),
    ]
    for run in runs:
        if run["status"] != "success":
            words, style = WITHOUT_SCORES.get(run["status"], ("is {status}.", "yellow"))
            view.append(plain(f"{run['name']} {words.format(**run)}", style))
    return view


def _plot(runs: list[Json], keys: list[str], model: str, plot: Plot) -> list[RenderableType]:
    """One line for each setting of the other params that differ."""
    if plot.param not in keys:
        remedy = unknown_name(plot.param, keys) if keys else "Run some with `dvc exp run -S`."
        raise UserError(f"--plot needs a param that differs between the runs. {remedy}")
    metrics = dict.fromkeys(key for run in runs for key in run["scores"].get(model, {}))
    if plot.metric not in metrics:
        raise UserError(
            f"No run has the metric {plot.metric!r}. {unknown_name(plot.metric, metrics)}"
        )
    ignored = FOR_NETWORKS if model == "ngram" else ()
    keys = [key for key in keys if key.split(".")[0] not in ignored]
    lines: dict[str, list[tuple[Any, float]]] = {}
    for run in runs:
        if plot.metric in (scores := run["scores"].get(model, {})):
            others = (f"{k}={_shown(run['params'].get(k))}" for k in keys if k != plot.param)
            lines.setdefault(", ".join(others), []).append(
                (run["params"].get(plot.param), scores[plot.metric])
            )
    # A lone point belongs to a sweep of another param, and shows nothing about this one.
    lines = {
        label: points for label, points in lines.items() if len({_shown(x) for x, _ in points}) > 1
    } or lines
    numeric = all(type(x) in (int, float) for points in lines.values() for x, _ in points)
    lines = {
        k: sorted({(x if numeric else _shown(x), y) for x, y in points})
        for k, points in lines.items()
    }

    top = max(y for points in lines.values() for _, y in points) or 1
    view: list[RenderableType] = []
    for label, points in lines.items():
        rows = ([x, f"{y:,.4g}", bar(y / top)] for x, y in points)
        view += [
            plain(""),
            plain(label, "dim"),
            table([f">{plot.param}", f">{plot.metric}", ""], rows),
        ]
    if plot.out:
        from nextgram.views.charts import against_param

        against_param(lines, str(plot.param), f"{model} {plot.metric}", plot.out)
        view.append(plain(f"Saved the plot as {plot.out}."))
    return view


def compare(run: Run, corpus: str | None, model: str, plot: Plot, all_commits: bool) -> Answer:
    if plot.out and (not plot.param or plot.out.suffix.lower() not in (".svg", ".png", ".pdf")):
        raise UserError("--out needs --plot PARAM, and a name that ends in .svg, .png or .pdf.")
    name = run.corpus(corpus).name
    found = experiments.read_runs(run.root, all_commits)
    if not found:
        raise UserError("There are no results yet. Make some with `dvc repro` or `dvc exp run`.")
    keys = experiments.differing(found, name)
    runs = [
        {
            **{key: each[key] for key in ("name", "rev", "status")},
            "params": {key: each["params"][key] for key in keys if key in each["params"]},
            "scores": experiments.scores(each, name),
            "windows": each["metrics"].get(name, {}).get("windows"),
            "sample": experiments.first_sample(run.root, each, name, model),
        }
        for each in found
    ]
    known = dict.fromkeys(each for listed in runs for each in listed["scores"])
    if known and model not in known:
        raise UserError(f"No run has a model {model!r}. {unknown_name(model, known)}")
    view = _tables(runs, keys, model) + (_plot(runs, keys, model, plot) if plot.param else [])
    return Answer(runs, view, f"{name}, {model}")
