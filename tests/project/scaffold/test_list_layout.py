"""An old params.yaml, laid out so that DVC's own writer keeps it valid."""

import json
import re
import tarfile

import pytest
from dvc.utils.hydra import apply_overrides

from nextgram.project.scaffold.list_layout import LISTS, with_safe_lists
from nextgram.storage.settings import flatten, read_yaml
from tests.books import REPO
from tests.release import STORED

with tarfile.open(STORED["0.1.0"] / "project.tar.xz") as archive:
    RELEASED = archive.extractfile("project/params.yaml").read().decode()
BY_HAND = """\
ngram:
  # 1 on n
  n: 3
  smoothing: mle
  # 2 on prune
  prune: [0,  # 3
    1]  # 4

generate:
  prompts:  # 5
  - "a # b"  # 6
  # 7
  - c#d

  # 8 on the seed
  seed: 1
  samples: 2
networks: []  # 9"""


@pytest.mark.parametrize("text", [RELEASED, BY_HAND], ids=["released", "by hand"])
def test_values_and_comments_stay_and_any_list_can_be_set(text, tmp_path):
    path, mended = tmp_path / "params.yaml", with_safe_lists(text)
    path.write_text(text, "utf-8")
    values = flatten(read_yaml(path))
    assert sorted(re.findall("# .*", mended.replace('"a # b"', ""))) == sorted(
        re.findall("# .*", text.replace('"a # b"', ""))
    )
    assert with_safe_lists(mended) == mended
    for key in LISTS:
        path.write_text(mended, "utf-8")
        for value in ([], ["a", "b"], [], None, values[key]):
            apply_overrides(path, [f"{key}={json.dumps(value)}"])
            assert flatten(read_yaml(path)) == values | {key: value}


def test_a_comment_stays_above_its_key():
    mended = with_safe_lists(BY_HAND)
    for pair in ("# 1 on n\n  n: 3", "# 8 on the seed\n  seed: 1", "# 2 on prune\n  # 3\n  # 4\n"):
        assert pair in mended


@pytest.mark.parametrize(
    "text",
    [
        (REPO / "params.yaml").read_text("utf-8"),
        "ngram: {n: 3, prune: []}  # in one line\n",
        "ngram:\n  n: &n 3\n  prune: [*n]  # an alias\n",
    ],
    ids=["shipped", "flow", "alias"],
)
def test_what_needs_no_change_or_allows_none_stays(text):
    assert with_safe_lists(text) == text
