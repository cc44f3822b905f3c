"""The name of a run's held-out text follows that text, and nothing else."""

from nextgram.project.runs.held_out import fingerprint
from tests.support import TO_TOKENS, story


def test_only_the_held_out_text_counts(make):
    project = make().set(corpora={"c": {"source": "data/sources/own", "document": "line"}})

    def named(**seeds):
        for split, seed in seeds.items():
            project.write(f"data/sources/own/{split}.txt", story(seed, lines=20))
        project.run(TO_TOKENS[: TO_TOKENS.index("clean") + 1])
        return fingerprint(sorted((project.root / "data/text/c").glob("part-*")))

    first = named(train=0, valid=1, test=2)
    assert named(train=3) == first
    assert len({first, named(valid=4), named(test=5), named(valid=5, test=4)}) == 4
