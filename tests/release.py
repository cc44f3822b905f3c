"""A whole project as release 0.1.0 left it, and the answers that it gave then."""

import json
import tarfile

import pytest

from tests.books import REPO
from tests.support import Project

STORED = REPO / "tests/data/release-0.1.0"
ANSWERS = json.loads((STORED / "answers.json").read_bytes())


def unpack(folder):
    with tarfile.open(STORED / "project.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return Project(folder / "project")


def assert_holds(found, stored, where="answer"):
    """All that was stored is found. An object may gain keys, and a float's last bits vary."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert key in found, f"{where} has lost the key {key!r}"
            assert_holds(found[key], value, f"{where}.{key}")
    elif isinstance(stored, list):
        assert len(found) == len(stored), where
        for place, value in enumerate(stored):
            assert_holds(found[place], value, f"{where}[{place}]")
    elif isinstance(stored, float):
        assert found == pytest.approx(stored, rel=1e-4, abs=1e-6), where
    else:
        assert found == stored, where
