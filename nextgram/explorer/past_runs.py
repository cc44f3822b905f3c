"""The runs that can stand beside the workspace. Git lists them much sooner than DVC does."""

from pathlib import Path
from typing import NamedTuple

from nextgram.project.root import git
from nextgram.runtime.errors import UserError
from nextgram.views.text import shortened

COMMITS = 10  # the latest that recorded a run


class PastRun(NamedTuple):
    """An experiment, or a commit that changed dvc.lock."""

    name: str  # as the URL holds it
    commit: str
    label: str


def past_runs(root: Path) -> list[PastRun]:
    """Experiments and then commits, newest first. Outside a git repository there are none."""
    try:
        fields = "--format=%(objectname) %(refname:lstrip=-1)"
        experiments = git(root, "for-each-ref", "--sort=-committerdate", fields, "refs/exps/??/*/*")
        commits = git(root, "log", f"--max-count={COMMITS}", "--format=%H %s", "--", "dvc.lock")
    except UserError:
        return []
    runs: dict[str, PastRun] = {}
    for line in experiments.splitlines():
        commit, _, name = line.partition(" ")
        if name in runs:  # experiments on different commits may share a name
            runs[commit[:9]] = PastRun(commit[:9], commit, f"{name} ({commit[:7]})")
        else:
            runs[name] = PastRun(name, commit, name)
    for line in filter(None, commits.split("\n")):
        commit, _, subject = line.partition(" ")
        label = f"commit {commit[:7]}: {shortened(subject, 40)}"
        runs[commit[:9]] = PastRun(commit[:9], commit, label)
    return list(runs.values())
