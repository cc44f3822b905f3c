"""Download a corpus that a pointer file names. A local text is read where it is."""

from stages._run import begin

from pathlib import Path

from nextgram.storage.layout import Corpus
from nextgram.corpus.params import read_corpora
from nextgram.corpus.download import fetch_output, read_pointer


def main() -> None:
    params, (name,) = begin("corpus", device=True)
    fetch_output(read_pointer(Path(read_corpora(params)[name].source)), Corpus(name).raw)


if __name__ == "__main__":
    main()
