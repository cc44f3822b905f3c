"""A quick look at what a run has left: its files in git, and its outputs in DVC's cache.

`Run` has DVC copy whole artifacts out, which takes it about a second for each run. A comparison
needs only a few small files of many runs, and reads them where they lie.
"""

import fnmatch
import json
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import yaml

from nextgram.project.root import git
from nextgram.runtime.errors import UserError

LOCK = Path("dvc.lock")

Hashes = dict[Path, str]


@dataclass(frozen=True)
class LockedStage:
    """What one stage read and wrote when it last ran."""

    deps: Hashes
    outs: Hashes


def _hashes(entries: list[dict[str, str]]) -> Hashes:
    return {Path(entry["path"]): entry["md5"] for entry in entries if "md5" in entry}


@cache
def _cache_folder(root: Path) -> Path:
    from dvc.config import Config

    folder = Config(str(root / ".dvc"))["cache"].get("dir") or root / ".dvc/cache"
    return Path(folder) / "files/md5"


@dataclass(frozen=True)
class Stored:
    """The files of one commit or experiment. Without a `commit`, those of the workspace."""

    root: Path
    commit: str | None

    def text(self, path: Path) -> str:
        """A file that git tracks. Empty if the run has none."""
        try:
            if self.commit is None:
                return (self.root / path).read_text("utf-8", "replace")
            return git(self.root, "cat-file", "blob", f"{self.commit}:./{path.as_posix()}")
        except (FileNotFoundError, UserError):
            return ""

    @cached_property
    def stages(self) -> dict[str, LockedStage]:
        """The entries of dvc.lock, by names such as ngrams@verdict."""
        try:
            lock = yaml.load(self.text(LOCK), yaml.CBaseLoader) or {}  # every value stays text
        except yaml.YAMLError:  # such as the marks of a merge conflict
            return {}
        return {
            name: LockedStage(_hashes(stage.get("deps", [])), _hashes(stage.get("outs", [])))
            for name, stage in lock.get("stages", {}).items()
        }

    @cached_property
    def outputs(self) -> Hashes:
        """The hash of each file or folder that a stage wrote."""
        return {path: md5 for stage in self.stages.values() for path, md5 in stage.outs.items()}

    def _cached(self, md5: str | None) -> Path | None:
        file = _cache_folder(self.root) / md5[:2] / md5[2:] if md5 else None
        return file if file and file.is_file() else None

    def cached_files(self, md5: str, pattern: str) -> list[Path]:
        """The matching files of the folder with that hash, by name. Empty if any is gone."""
        listing = self._cached(md5)
        entries = json.loads(listing.read_bytes()) if listing else []
        hashes = {each["relpath"]: each["md5"] for each in entries}
        files = [self._cached(hashes[name]) for name in sorted(fnmatch.filter(hashes, pattern))]
        return [] if None in files else list(filter(None, files))

    def output(self, path: Path) -> Path | None:
        """Where to read a file that a stage wrote. None if it never did, or the file is gone."""
        if self.commit is None:
            return self.root / path if (self.root / path).is_file() else None
        for folder in path.parents:
            # The cache holds a folder as a list of its files' names and hashes.
            if listing := self._cached(self.outputs.get(folder)):
                files = json.loads(listing.read_bytes())
                hashes = {folder / file["relpath"]: file["md5"] for file in files}
                return self._cached(hashes.get(path))
        return self._cached(self.outputs.get(path))
