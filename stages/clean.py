"""Read a corpus into documents, and split them into train, valid and test."""

from stages._run import begin

from pathlib import Path

from nextgram.runtime import machine
from nextgram.runtime.errors import note
from nextgram.storage.layout import HELD_OUT, Corpus
from nextgram.corpus.clean import clean
from nextgram.corpus.params import CleanParams, SplitParams, read_corpora
from nextgram.corpus.download import read_pointer

LONG_PARAGRAPH = 10_000  # bytes


def main() -> None:
    params, (name,) = begin("corpus")
    corpus, settings = Corpus(name), read_corpora(params)[name]
    source, shares = Path(settings.source), SplitParams.read(params, "split")
    if pointer := read_pointer(source):
        source = corpus.raw / pointer.file
    with machine.scratch(f"clean-{name}") as scratch:
        summary = clean(
            source, settings, CleanParams.read(params, "clean"), shares, corpus.text, scratch
        )

    splits = summary["splits"]
    sizes = ", ".join(f"{facts['documents']:,} in {split}" for split, facts in splits.items())
    note(f"Documents{', as the folder splits them' * summary['own_split']}: {sizes}.")
    for what, count in summary["dropped"].items():
        note(f"Dropped {what}: {count:,}.")
    train = splits["train"]
    if settings.document == "paragraph" and train["bytes"] > LONG_PARAGRAPH * train["documents"]:
        note(
            f"{name} has hardly any blank lines, so its lines were joined into very long "
            "paragraphs. If each line stands alone, set the corpus's `document` to line."
        )
    for split in HELD_OUT:
        if getattr(shares, split) and not splits[split]["documents"]:
            why = "has no file for" if summary["own_split"] else "is too short for"
            note(f"{name} {why} a {split} split, so the {split} scores are left out.")


if __name__ == "__main__":
    main()
