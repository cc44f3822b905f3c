"""Score short sentences one call at a time, and print the seconds that each takes.

It imports only `nextgram.load`, so that release 0.1.0 can run it too. That has no `score`.
"""

import sys
import time
from itertools import islice
from pathlib import Path

from nextgram import load

SHORT = range(40, 101)  # characters


def main(source: str, call: str, number: str, root: str = ".") -> None:
    with Path(source).open(encoding="utf-8") as lines:
        short = (line.strip() for line in lines if len(line) in SHORT)
        first, *sentences = islice(short, int(number) + 1)
    model = load.model(root=root)

    def log_probs(text: str) -> object:
        return model.log_probs([*model.tokenizer.context(text), model.tokenizer.eot])

    score = model.score if call == "score" else log_probs
    score(first)  # which may import more
    start = time.perf_counter()
    for sentence in sentences:
        score(sentence)
    print((time.perf_counter() - start) / len(sentences))


if __name__ == "__main__":
    main(*sys.argv[1:])
