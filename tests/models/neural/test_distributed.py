"""Training in two processes, which torchrun starts on this machine."""

import os
import socket
import subprocess
import sys
import time

import pandas as pd
import psutil
import pytest

from nextgram.runtime.errors import UserError
from tests.support import STAGES, one_message, story

pytestmark = pytest.mark.slow
TO_EMBED = STAGES[: STAGES.index("embed") + 1]
TRAIN = [sys.executable, "-m", "stages.train", "c", "transformer"]
CALM = {"dropout": 0, "embedding_dropout": 0, "mixed_precision": False, "negatives": None}


def prepared(make, **own):
    settings = {"train": {"processes": 2}, "transformer": CALM | own}
    return make(story(), networks=["transformer"], **settings).run(TO_EMBED)


def curve(project):
    return pd.read_csv(project.root / "artifacts/c/models/transformer/loss.csv")


def start(project, **environment):
    options = {"stderr": subprocess.PIPE, "text": True, "env": os.environ | environment}
    return subprocess.Popen(TRAIN, cwd=project.root, **options)


def test_a_killed_worker_ends_the_run_and_the_next_follows_one_process(make, tmp_path):
    project = prepared(make, steps=240, validations=6, optimizer="adamw")
    with start(project) as stage:
        while not list(project.root.glob("data/scratch/resume/*.pt")):
            assert stage.poll() is None, stage.stderr.read()
            time.sleep(0.02)
        workers = psutil.Process(stage.pid).children()
        assert len(workers) == 2
        workers[1].kill()
        said = stage.stderr.read()
    one_message(subprocess.CompletedProcess([], stage.returncode, "", said), "was killed")
    assert not any(worker.is_running() for worker in workers)

    assert project.shell(*TRAIN).stderr.count("Resuming the transformer") == 1
    alone = project.copy(tmp_path / "alone").set(train={"processes": 1}).run(["train"])
    assert curve(alone).valid_loss.iloc[-1] < curve(alone).valid_loss.iloc[0] - 0.2
    pd.testing.assert_frame_equal(curve(project), curve(alone), atol=0.005)


def test_two_machines_each_end_with_the_same_network(make, tmp_path):
    first = prepared(make)
    second = first.copy(tmp_path / "second")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    meeting = {"PET_NNODES": "2", "PET_MASTER_ADDR": "127.0.0.1", "PET_MASTER_PORT": port}
    with start(second, PET_NODE_RANK="1", **meeting) as other:
        first.shell(*TRAIN, PET_NODE_RANK="0", **meeting)
        assert other.wait() == 0, other.stderr.read()
    assert len(curve(first)) == 3
    assert first.digests() == second.digests()


def test_a_workers_error_reaches_the_user_as_it_is(make):
    with pytest.raises(UserError, match="diverged"):
        prepared(make, learning_rate=1e30).run(["train"])


def test_machines_that_cannot_share_the_processes_are_refused(make, monkeypatch):
    monkeypatch.setenv("PET_NNODES", "3")
    with pytest.raises(UserError, match="PET_NNODES"):
        prepared(make).run(["train"])
