"""A quick way to the state that most tests of experiments start from."""

from nextgram.project.pipeline.check import check


def committed(project):
    """As after `dvc repro` and a commit. The stages run in this process, which is quicker."""
    check(project.root)
    project.run().dvc("commit", "--force")
    project.commit()
    return project
