"""Get the text that a pointer file names, from its snapshot or its URL."""

from stages._run import stage

from pathlib import Path

from nextgram.corpus.download import read_pointer
from nextgram.params import Params
from nextgram.project.layout import Corpus
from nextgram.project.texts.originals import is_tracked, keep_tracked_texts
from nextgram.project.texts.snapshots import fill_raw_folder
from nextgram.project.texts.sources import guard_source
from nextgram.runtime import machine
from nextgram.runtime.errors import note


@stage
def main(params: Params, corpus: Corpus) -> None:
    source = params.corpora[corpus.name].source
    guard_source(Path(), corpus.name, source)  # `dvc exp run --single-item` skips the check stage
    if is_tracked(Path(source)):
        for said in keep_tracked_texts(machine.workspace()):
            note(said)
    fill_raw_folder(read_pointer(Path(source)), corpus.raw)


if __name__ == "__main__":
    main()
