"""A real Dask scheduler and workers, as processes on loopback."""

import math
import os
import shutil
import socket
import subprocess
import sys
import time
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
from tests.support import TO_INDEX, Project, one_message, story

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("cluster")]
DISTRIBUTED = ["tokenize", "ngrams", "index"]
OTHER_PYTHON = "import platform; platform.python_version_tuple = lambda: ('3', '99', '0')"
NO_NEXTGRAM = "import sys; sys.modules['nextgram'] = None"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Cluster:
    def __init__(self):
        port, self.workers = free_port(), []
        self.address = f"tcp://127.0.0.1:{port}"
        self.scheduler = self.start("dask_scheduler", "--port", str(port), before=NO_NEXTGRAM)
        self.client = Client(self.address, timeout=60, set_as_default=False)

    def start(self, program, *arguments, before="pass", folder=REPO):
        code = f"{before}; from distributed.cli.{program} import main; main()"
        loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-c", code, *arguments, *loopback]
        return subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)

    def add_workers(self, count, **options):
        for _ in range(count):
            arguments = [self.address, "--nthreads", "1", "--no-nanny"]
            self.workers.append(self.start("dask_worker", *arguments, **options))
        self.client.wait_for_workers(len(self.workers), timeout=60)

    def kill_workers(self):
        while self.workers:
            worker = self.workers.pop()
            worker.kill()
            worker.wait()
        while self.scheduler.poll() is None and self.client.nthreads():
            time.sleep(0.02)

    def close(self):
        self.kill_workers()
        self.client.close()
        self.scheduler.kill()
        self.scheduler.wait()


@pytest.fixture(scope="module")
def shared_scheduler():
    running = Cluster()
    yield running
    running.close()


@pytest.fixture
def dask(shared_scheduler, monkeypatch):
    """A scheduler without workers."""
    monkeypatch.setenv("NEXTGRAM_SCHEDULER", shared_scheduler.address)
    yield shared_scheduler
    shared_scheduler.kill_workers()


def after_each_task(action):
    """Call `action(label, number)` as each task's result comes in."""

    def watch(finished, label, **_):
        for number, future in enumerate(finished):
            action(label, number)
            yield future

    return mock.patch.object(cluster, "progress", watch)


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    """A corpus that is cut into several tasks for each stage."""
    with (
        mock.patch.object(clean, "PART", 6000),
        mock.patch.object(shards, "SHARD", 1000),
        mock.patch.object(estimate, "BLOCK", 2000),
        mock.patch.object(build, "CHUNK", 2000),
    ):
        project = Project.make(
            tmp_path_factory.mktemp("local"),
            story(lines=1500),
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


def test_a_cluster_gives_the_same_bytes_also_when_workers_are_killed(local, again, dask):
    dask.add_workers(3)
    labels, doomed = set(), {"Counting": dask.workers[0], "Smoothing": dask.workers[1]}

    def kill_one(label, number):
        labels.add(label)
        if label in doomed and number == 2:
            doomed[label].kill()

    with after_each_task(kill_one):
        again.run(DISTRIBUTED)
    assert labels == {"Tokenizing", "Sharding", "Counting", "Smoothing", "Indexing"}
    assert [worker.poll() is None for worker in dask.workers] == [False, False, True]
    assert again.digests() == local.digests()


def test_an_unreachable_scheduler(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "PATIENCE", 0.3)
    monkeypatch.setenv("NEXTGRAM_SCHEDULER", f"tcp://127.0.0.1:{free_port()}")
    with (
        pytest.raises(UserError, match=r"No Dask scheduler answers.*unset NEXTGRAM_SCHEDULER"),
        tasks.runner(tmp_path),
    ):
        pass


KILLS_ITS_SCHEDULER = """
import contextlib, functools, os, pathlib, signal, sys
from nextgram.runtime import errors, tasks

errors.explain_uncaught_errors()
with tasks.runner(pathlib.Path.cwd()) as run:
    with contextlib.suppress(errors.UserError):
        run(functools.partial(os.kill, int(sys.argv[1])), [signal.SIGKILL], "Under way")
    run(abs, [1], "Begun later")
"""


def test_a_killed_scheduler_gets_one_message(tmp_path):
    own = Cluster()
    try:
        own.add_workers(1)
        own.client.close()
        command = [sys.executable, "-c", KILLS_ITS_SCHEDULER, own.scheduler.pid]
        done = Project(tmp_path).shell(*command, check=False, NEXTGRAM_SCHEDULER=own.address)
    finally:
        own.scheduler.kill()
        own.scheduler.wait()
        own.close()
    one_message(done, f"scheduler at {own.address} was lost. Start `dask scheduler`")


def test_no_worker(dask, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "PATIENCE", 1)
    with pytest.raises(UserError, match=r"no workers.*`dask worker"), tasks.runner(tmp_path):
        pass


def test_faults_of_one_worker(dask, tmp_path, monkeypatch):
    """They share a test because a worker takes seconds to start."""
    dask.add_workers(1)
    # A relative path leads each process to a different place, as an unshared disk does.
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match=r"cannot see .*same path"), tasks.runner(Path()):
        pass

    with tasks.runner(tmp_path) as run:
        assert run(math.sqrt, [9, 4, 1], "Sound") == [3, 2, 1]
        with pytest.raises(ValueError, match=r"domain|nonnegative"):  # a bug keeps its traceback
            run(math.sqrt, [-1], "Bug")
        monkeypatch.setattr(cluster, "PATIENCE", 0.2)
        monkeypatch.setattr(cluster, "RESTART", 0.5)
        with pytest.raises(UserError, match="has had no workers"):
            run(os._exit, [1], "The last worker dies")

        dask.kill_workers()
        dask.add_workers(1, before=OTHER_PYTHON)
        with pytest.raises(UserError, match=r"has other code \(Python 3\.99"):
            run(math.sqrt, [1], "An unfit worker joins")
    monkeypatch.setattr(cluster, "PATIENCE", 5)
    with pytest.raises(UserError, match=r"worker on .*Python 3\.99"), tasks.runner(tmp_path):
        pass


def test_a_worker_with_other_code(dask, tmp_path):
    shutil.copytree(REPO / "nextgram", tmp_path / "nextgram")
    with (tmp_path / "nextgram/models/ngram/count.py").open("a") as file:
        file.write("# another version\n")
    dask.add_workers(1, folder=tmp_path)
    with pytest.raises(UserError, match=r"worker on .* has other code"), tasks.runner(tmp_path):
        pass


def test_a_worker_without_nextgram(dask, tmp_path):
    dask.add_workers(1, before=NO_NEXTGRAM)
    with (
        pytest.raises(UserError, match=r"other code \(No module named .nextgram"),
        tasks.runner(tmp_path),
    ):
        pass
