"""A real Dask scheduler and workers, as processes on loopback."""

import shutil
import socket
import subprocess
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from distributed import Client

from nextgram.corpus import clean
from nextgram.models.ngram import estimate, shards
from nextgram.phrases import build
from nextgram.runtime import cluster, tasks
from nextgram.runtime.errors import UserError
from tests.books import REPO
from tests.support import TO_INDEX, Project, story

pytestmark = pytest.mark.xdist_group("cluster")
DISTRIBUTED = ["tokenize", "ngrams", "index"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Cluster:
    def __init__(self):
        port, self.processes = free_port(), []
        self.address = f"tcp://127.0.0.1:{port}"
        self.start("scheduler", "--port", str(port))
        self.client = Client(self.address, timeout=60, set_as_default=False)

    def start(self, *arguments, folder=REPO):
        command = [
            "python",
            "-m",
            "dask",
            *arguments,
            "--host",
            "127.0.0.1",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
        ]
        self.processes.append(subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL))

    def add_workers(self, count, folder=REPO):
        for _ in range(count):
            self.start("worker", self.address, "--nthreads", "1", "--no-nanny", folder=folder)
        self.client.wait_for_workers(count, timeout=60)


@pytest.fixture
def dask(monkeypatch):
    running = Cluster()
    monkeypatch.setenv("NEXTGRAM_SCHEDULER", running.address)
    yield running
    running.client.close()
    for process in running.processes:
        process.kill()
        process.wait()


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    """A corpus that is cut into dozens of tasks for each stage."""
    with (
        mock.patch.object(clean, "PART", 3000),
        mock.patch.object(shards, "SHARD", 1000),
        mock.patch.object(estimate, "BLOCK", 2000),
        mock.patch.object(build, "STRETCH", 2000),
    ):
        project = Project.make(
            tmp_path_factory.mktemp("local"),
            story(lines=3000),
            tokenize={"tokenizer": "bpe"},
            ngram={"n": 5},
        )
        yield project.run(TO_INDEX)


@pytest.fixture
def again(local, tmp_path):
    project = local.copy(tmp_path / "copy")
    for folder in ("data/tokens/c", "artifacts/c/ngrams", "artifacts/c/index"):
        shutil.rmtree(project.root / folder)
    return project


@pytest.mark.parametrize(("memory", "workers"), [("1KB", "1"), ("64GB", "7")])
def test_any_budget_and_worker_count_give_the_same_bytes(
    local, again, monkeypatch, memory, workers
):
    sequence = np.random.default_rng(0).integers(0, 300, 500)
    expected = local.load("model").next_token([sequence[:end] for end in range(1, 500, 7)])
    monkeypatch.setenv("NEXTGRAM_MEMORY", memory)
    monkeypatch.setenv("NEXTGRAM_WORKERS", workers)
    assert again.run(DISTRIBUTED).digests() == local.digests()
    found = again.load("model").next_token([sequence[:end] for end in range(1, 500, 7)])
    assert np.array_equal(found, expected)


@pytest.mark.parametrize("kill_in", [None, "Counting", "Smoothing"])
def test_a_cluster_gives_the_same_bytes_also_when_a_worker_is_killed(local, again, dask, kill_in):
    dask.add_workers(2)
    labels = set()

    def watch(finished, label, **_):
        for number, future in enumerate(finished):
            labels.add(label)
            if (label, number) == (kill_in, 2):
                dask.processes[-1].kill()
            yield future

    with mock.patch.object(cluster, "progress", watch):
        again.run(DISTRIBUTED)
    assert labels == {"Tokenizing", "Sharding", "Counting", "Smoothing", "Indexing"}
    assert (dask.processes[-1].poll() is not None) == bool(kill_in)
    assert again.digests() == local.digests()


def test_an_unreachable_scheduler(again, monkeypatch):
    monkeypatch.setattr(cluster, "PATIENCE", 1)
    monkeypatch.setenv("NEXTGRAM_SCHEDULER", f"tcp://127.0.0.1:{free_port()}")
    with pytest.raises(UserError, match=r"No Dask scheduler answers.*unset NEXTGRAM_SCHEDULER"):
        again.run(["tokenize"])


def test_no_worker_and_then_one_with_other_code(again, dask, tmp_path):
    with (
        mock.patch.object(cluster, "PATIENCE", 2),
        pytest.raises(UserError, match="has no workers"),
    ):
        again.run(["tokenize"])
    shutil.copytree(REPO / "nextgram", tmp_path / "old/nextgram")
    with (tmp_path / "old/nextgram/models/ngram/count.py").open("a") as file:
        file.write("# another version\n")
    dask.add_workers(1, tmp_path / "old")
    with pytest.raises(UserError, match=r"worker at .* has other code"):
        again.run(["tokenize"])


def test_a_worker_that_cannot_see_the_files(dask, tmp_path, monkeypatch):
    """A relative path leads each process to a different place, as an unshared disk does."""
    dask.add_workers(1)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match=r"cannot see .*same path"), tasks.runner(Path()):
        pass
