"""Download a corpus that a pointer file names. A local text is read where it is."""

from stages._run import stage

from pathlib import Path

from nextgram.corpus.download import fetch_output, read_pointer
from nextgram.params import Params
from nextgram.storage.layout import Corpus


@stage
def main(params: Params, corpus: Corpus) -> None:
    fetch_output(read_pointer(Path(params.corpora[corpus.name].source)), corpus.raw)


if __name__ == "__main__":
    main()
