"""Check params.yaml, and note which code each stage would run.

A bad param stops the run here, before DVC removes any output.
"""

import stages._run  # noqa: F401

from pathlib import Path

from nextgram.project.pipeline.check import check


def main() -> None:
    check(Path())


if __name__ == "__main__":
    main()
