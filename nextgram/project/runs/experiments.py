"""DVC's experiments as typed values: each run's params, its metrics, and whether it finished."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from nextgram.params import parse_params
from nextgram.project.root import dvc
from nextgram.project.runs.freshness import reported_settings
from nextgram.project.runs.run import Run
from nextgram.runtime.errors import UserError
from nextgram.storage.layout import HELD_OUT, METRICS, PARAMS, REPORT
from nextgram.storage.settings import Settings, flatten
from nextgram.storage.stamps import Record

SUCCESS, FAILED, UNFINISHED = "success", "failed", "unfinished"  # DVC adds queued and running
Metrics = dict[str, float]  # by their names in metrics.json, such as valid_bpb


# What `dvc exp show --json` prints, as far as it is needed here.
class _File(Record):
    data: dict[str, Any] | None = None  # None if DVC could not read the file


class _Output(Record):
    hash: str | None = None


class _Contents(Record):
    timestamp: str | None = None
    params: dict[Path, _File] = {}
    metrics: dict[Path, _File] = {}
    outs: dict[Path, _Output] = {}


class _Executor(Record):
    state: str


class _State(Record):
    rev: str
    name: str | None = None
    data: _Contents | None = None
    error: Any = None


class _Branch(Record):
    name: str | None = None
    revs: list[_State]
    executor: _Executor | None = None


class _Baseline(_State):
    experiments: list[_Branch] | None = None


@dataclass(frozen=True)
class CorpusMetrics:
    """One corpus's entry in metrics.json."""

    models: dict[str, Metrics]
    windows: int | None
    stretch: str | None = None  # of the held-out text, if not all of it was scored


@dataclass(frozen=True)
class Experiment:
    """One run: an experiment, a commit, or the workspace, whose `rev` is None."""

    name: str
    rev: str | None
    status: str
    values: dict[str, Any]  # its params.yaml, unchecked
    metrics: dict[str, CorpusMetrics]  # empty unless it finished
    hashes: dict[Path, str]  # of its outputs
    time: str

    @property
    def settings(self) -> Settings:
        """Its params.yaml by dotted keys."""
        return flatten(self.values)


def _corpus_metrics(entry: dict[str, Any]) -> CorpusMetrics:
    models = {name: found for name, found in entry.items() if name not in ("windows", "held_out")}
    held_out = entry.get("held_out", {})
    cuts = [
        f"the first {held_out[key]:,} tokens of {split}"
        for split in HELD_OUT
        if (key := f"{split}_scored") in held_out
    ]
    return CorpusMetrics(models, entry.get("windows"), " and ".join(cuts) or None)


def _experiment(state: _State, name: str | None, status: str) -> Experiment:
    contents = state.data or _Contents()
    status = FAILED if state.error else status
    # A failed or waiting run still has its parent's metrics file, which says nothing of it.
    metrics = contents.metrics.get(METRICS, _File()).data if status == SUCCESS else None
    return Experiment(
        name=name or state.rev[:9],
        rev=None if state.rev == "workspace" else state.rev,
        status=status,
        values=contents.params.get(PARAMS, _File()).data or {},
        metrics={corpus: _corpus_metrics(entry) for corpus, entry in (metrics or {}).items()},
        hashes={path: output.hash for path, output in contents.outs.items() if output.hash},
        time=contents.timestamp or "",
    )


def _listed(root: Path, all_commits: bool) -> Iterator[Experiment]:
    """The workspace, then each commit followed by its experiments, oldest first."""
    options = ["--all-commits"] if all_commits else []
    for shown in json.loads(dvc(root, "exp", "show", "--json", *options)):
        baseline = _Baseline.model_validate(shown)
        yield _experiment(baseline, baseline.name, SUCCESS)
        for branch in reversed(baseline.experiments or []):
            status = branch.executor.state if branch.executor else SUCCESS
            run = _experiment(branch.revs[0], branch.name, status)
            stopped_early = run.status == SUCCESS and not run.metrics
            yield replace(run, status=UNFINISHED) if stopped_early else run


def _disagree(one: Settings, other: Settings) -> bool:
    """A key that only one of them has is one that a release added, unless it names a corpus."""
    if any(one[key] != other[key] for key in one.keys() & other.keys()):
        return True
    lone = one.keys() ^ other.keys()
    return any(key.startswith("corpora.") and key.endswith(".source") for key in lone)


def _stopped_early(root: Path, run: Experiment, earlier: list[Experiment]) -> bool:
    """A run that stopped before its report keeps the report and the metrics of other params."""
    if reported := reported_settings(Run(run.rev, root)):
        try:
            return _disagree(reported, parse_params(run.values).settings())
        except UserError:
            return _disagree(reported, run.settings)
    # That record is missing in release 0.1.0, and when DVC's cache lacks the report. But a report
    # lists its params, so it belongs to the first run that had it.
    report = run.hashes.get(REPORT.parent)
    with_same = [other for other in earlier if other.hashes.get(REPORT.parent) == report]
    return bool(report and with_same) and _disagree(with_same[0].settings, run.settings)


def read_experiments(root: Path, all_commits: bool) -> list[Experiment]:
    """The last commit (or all) and its experiments, after the workspace if that is none of them."""
    workspace, *runs = _listed(root, all_commits)
    by_age = [*sorted((run for run in runs if run.metrics), key=lambda run: run.time), workspace]

    def judged(run: Experiment) -> Experiment:
        if run.metrics and _stopped_early(root, run, by_age[: by_age.index(run)]):
            return replace(run, status=UNFINISHED, metrics={})
        return run

    workspace, runs = judged(workspace), [judged(run) for run in runs]
    if not any((run.values, run.metrics) == (workspace.values, workspace.metrics) for run in runs):
        runs.insert(0, workspace)
    return [run for run in runs if run.metrics or run.status != SUCCESS]
