"""Download a corpus that a pointer file names. A local text is read where it is."""

from stages._run import begin

from pathlib import Path

from nextgram.base import artifact, machine
from nextgram.base.layout import Corpus
from nextgram.corpus.params import read_corpora
from nextgram.download import fetch, read_pointer


def main() -> None:
    params, (name,) = begin("corpus")
    source, raw = read_corpora(params)[name].source, Corpus(name).raw
    if pointer := read_pointer(Path(source)):
        with machine.scratch(f"fetch-{name}") as scratch:
            fetch(pointer, raw, scratch)
    artifact.write_json(raw / "_origin.json", pointer.model_dump() if pointer else {"local": True})


if __name__ == "__main__":
    main()
