"""Download a corpus that a pointer file names. A local text is read where it is."""

from stages._run import stage

from pathlib import Path

from nextgram.corpus.download import fetch_output, read_pointer
from nextgram.params import Params
from nextgram.project.texts.masters import keep_edits, read_master, secure_local_texts
from nextgram.runtime import machine
from nextgram.runtime.errors import note
from nextgram.storage.layout import Corpus


@stage
def main(params: Params, corpus: Corpus) -> None:
    """Fill the corpus's raw folder. Edits to a snapshot are kept first, since DVC may undo them."""
    source, root = params.corpora[corpus.name].source, machine.workspace().resolve()
    master = read_master(root, corpus.name)
    if master is None:
        for said in secure_local_texts(root):
            note(said)
    elif master.snapshot == source and (kept := keep_edits(root, corpus.name, root / source)):
        note(kept)
    fetch_output(read_pointer(Path(source)), corpus.raw)


if __name__ == "__main__":
    main()
