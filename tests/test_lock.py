"""CI's check that the committed dvc.lock is not stale."""

import shutil

import pytest

from nextgram.project.pipeline.check import check
from tests.lock import stale


@pytest.mark.slow
def test_a_lock_is_stale_after_a_change_to_code_or_params_and_after_a_partial_run(make):
    project = make(with_git=True)
    check(project.root)
    project.run().dvc("commit", "--force")
    project.commit()
    for folder in ("artifacts/c", "data/tokens", "data/checked", ".dvc/cache"):  # as in a clone
        shutil.rmtree(project.root / folder)
    stage = (project.root / "stages/vocab.py").read_text("utf-8")
    project.write("stages/vocab.py", f"# A comment.\n{stage}")
    assert stale(project.root) == []

    project.write("stages/vocab.py", f"{stage}CHANGED = 1\n")
    project.set(ngram={"n": 2})
    assert {"vocab@c: data/checked/vocab", "ngrams@c: params.yaml"} < set(stale(project.root))

    project.run().dvc("commit", "--force", "ngrams@c")
    assert "evaluate@c: artifacts/c/ngrams" in stale(project.root)
