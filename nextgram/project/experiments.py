"""DVC's experiments, boiled down to what differs between them."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nextgram.generation.files import read_samples
from nextgram.project.freshness import reported_settings
from nextgram.project.root import dvc
from nextgram.project.run import Run
from nextgram.runtime.errors import UserError
from nextgram.storage.layout import METRICS
from nextgram.storage.settings import flatten

NOT_MODELS = ("windows", "held_out")


Json = dict[str, Any]


def _file(state: Json, kind: str, name: str) -> Json:
    files = (state.get("data") or {}).get(kind) or {}
    found = {Path(path).as_posix(): content for path, content in files.items()}
    return dict(found.get(name, {}).get("data") or {})


def _record(state: Json, name: str, status: str) -> Json:
    done = status == "success" and not state.get("error")
    return {
        "name": name,
        "rev": None if state["rev"] == "workspace" else state["rev"],
        "status": "failed" if state.get("error") else status,
        "params": flatten(_file(state, "params", "params.yaml")),
        # A failed or waiting run still has its parent's metrics file, which says nothing of it.
        "metrics": _file(state, "metrics", METRICS.as_posix()) if done else {},
    }


def _records(shown: list[Json]) -> Iterator[Json]:
    for baseline in shown:
        yield _record(baseline, baseline.get("name") or baseline["rev"][:9], "success")
        for experiment in reversed(baseline.get("experiments") or []):
            state = (experiment.get("executor") or {}).get("state", "success")
            yield _record(experiment["revs"][0], experiment["name"], state)


def _stopped_early(root: Path, run: Json) -> bool:
    """A run that stopped before its report keeps the metrics of other params."""
    reported = reported_settings(Run(run["rev"], root)) or {}
    return any(reported.get(key, value) != value for key, value in run["params"].items())


def read_runs(root: Path, all_commits: bool) -> list[Json]:
    """The last commit and its experiments, and the workspace if it is none of them."""
    shown = dvc(root, "exp", "show", "--json", *["--all-commits"] * all_commits)
    workspace, *runs = records = list(_records(json.loads(shown)))
    for run in records:
        if run["metrics"] and _stopped_early(root, run):
            run.update(status="unfinished", metrics={})
    same = any(all(run[key] == workspace[key] for key in ("params", "metrics")) for run in runs)
    runs = runs if same else [workspace, *runs]
    return [run for run in runs if run["metrics"] or run["status"] != "success"]


def differing(runs: list[Json], corpus: str) -> list[str]:
    """The params that differ between the runs and can matter to this corpus."""
    every = dict.fromkeys(key for run in runs for key in run["params"])
    keys = (key for key in every if not key.startswith("corpora.") or key.split(".")[1] == corpus)
    return [
        key for key in keys if any(r["params"].get(key) != runs[0]["params"].get(key) for r in runs)
    ]


def scores(run: Json, corpus: str) -> dict[str, Json]:
    return {
        name: found
        for name, found in run["metrics"].get(corpus, {}).items()
        if name not in NOT_MODELS
    }


def first_sample(root: Path, run: Json, corpus: str, model: str) -> Any:
    """None if the run has no such sample, or DVC's cache no longer has it."""
    if model not in scores(run, corpus):
        return None
    try:
        found, _ = read_samples(Run(run["rev"], root).corpus(corpus).samples(model), None)
    except UserError:
        return None
    return found[0].text
