"""Whether dvc.lock records a whole run of today's code and params. `.ci/run` runs this module.

Only the check stage's work is done, so a fresh clone without any artifact can be judged.
"""

import json
import sys
from pathlib import Path

from nextgram.project.layout import CHECKED, METRICS, PARAMS
from nextgram.project.pipeline.check import check
from nextgram.project.root import dvc
from nextgram.storage.settings import read_yaml

IN_EVERY_CLONE = (CHECKED.as_posix(), "data/sources", PARAMS.as_posix(), METRICS.as_posix())


def _changed_since(root):
    check(root)
    for stage, changes in json.loads(dvc(root, "status", "--json")).items():
        if stage == "check":  # it watches every byte of the code, comments too
            continue
        for change in changes:
            if isinstance(change, str):
                yield f"{stage}: {change}"
                continue
            for paths in change.values():
                yield from (f"{stage}: {path}" for path in paths if path.startswith(IN_EVERY_CLONE))


def _left_behind(root):
    """After a partial run, a later stage records another hash of an output than its maker does."""
    stages = read_yaml(root / "dvc.lock")["stages"]
    made = {out["path"]: out["md5"] for each in stages.values() for out in each.get("outs", [])}
    for name, stage in stages.items():
        for dep in stage.get("deps", []):
            if made.get(dep["path"], dep["md5"]) != dep["md5"]:
                yield f"{name}: {dep['path']}"


def stale(root):
    """A line for each stage and what it is behind on."""
    return [*_changed_since(root), *_left_behind(root)]


if __name__ == "__main__":
    if lines := stale(Path.cwd()):
        remedy = "dvc.lock is stale. Run `dvc repro`, and commit it with artifacts/metrics.json."
        sys.exit("\n".join([*lines, remedy]))
