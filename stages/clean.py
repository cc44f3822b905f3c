"""Read a corpus into documents, and split them into train, valid and test."""

from stages._run import stage

from collections import Counter
from pathlib import Path

from nextgram.corpus.clean import clean
from nextgram.corpus.download import read_pointer
from nextgram.corpus.tally import Tally
from nextgram.params import Params
from nextgram.project.layout import Corpus
from nextgram.runtime import machine
from nextgram.runtime.errors import note
from nextgram.storage.splits import HELD_OUT

LONG_PARAGRAPH = 10_000  # bytes


@stage
def main(params: Params, corpus: Corpus) -> None:
    """Write the cleaned text, and say what it holds and what was left out."""
    name, settings = corpus.name, params.corpora[corpus.name]
    source = Path(settings.source)
    if pointer := read_pointer(source):
        source = corpus.raw / pointer.file
    with machine.scratch(f"clean-{name}") as scratch:
        summary = clean(source, settings, params.clean, params.split, corpus.text, scratch)

    splits = summary.splits
    sizes = ", ".join(f"{size.documents:,} in {split}" for split, size in splits.items())
    note(f"Documents{', in its own split' if summary.own_split else ''}: {sizes}.")
    for sentence in Tally(
        Counter(summary.dropped), Counter(summary.mended), summary.places
    ).sentences():
        note(sentence)
    train = splits["train"]
    joined = settings.document == "paragraph" and settings.join_lines
    if joined and train.bytes > LONG_PARAGRAPH * train.documents:
        note(
            f"{name} has hardly any blank lines, so its lines were joined into very long "
            "paragraphs. If each line stands alone, set the corpus's `document` to line."
        )
    for split in HELD_OUT:
        if getattr(params.split, split) and not splits[split].documents:
            why = "has no text for" if summary.own_split else "is too short for"
            note(f"{name} {why} a {split} split, so the {split} scores are left out.")


if __name__ == "__main__":
    main()
