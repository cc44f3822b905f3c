"""export: models to share, and in other tools' formats."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from pydantic import ByteSize

from nextgram.api.export import check_free, export_model
from nextgram.cli.output import Answer, check_free_file, plain
from nextgram.cli.subject import Subject
from nextgram.escaping import spreadsheet_text
from nextgram.models.ngram.arpa import word, write_arpa
from nextgram.project.embeddings import trained_space
from nextgram.project.privacy import private_output
from nextgram.runtime.errors import UserError
from nextgram.storage.disk import replacing
from nextgram.tokens.tokenizer import Tokenizer
from nextgram.tokens.vocab import by_count
from nextgram.views.text import visible

KENLM_MAX_ORDER = 6  # unless it is built with another


@contextmanager
def _writing(path: Path, force: bool) -> Iterator[Path]:
    if str(path) == "-":
        raise UserError("Exports go to files, not to standard output.", "Give a file's name.")
    check_free_file(path, force)
    with private_output(path), replacing(path) as staged:
        yield staged


def model(subject: Subject, name: str, folder: Path) -> Answer:
    """Write a model as a folder of its own, and say what that reveals."""
    check_free(folder)  # before a network takes seconds to load
    chosen = subject.model(name)
    answer = subject.answer_of(chosen, None, [])  # may refuse
    with private_output(folder):
        manifest = export_model(subject.models, chosen, folder)
    size = ByteSize(sum((folder / file).stat().st_size for file in manifest.files))
    lines = [
        f"Wrote {size.human_readable(decimal=True, separator=' ')} to {folder}. In Python, "
        f"load.exported({str(folder)!r}) opens it.",
        "What it reveals of the training text:",
        *(f"- {line}" for line in manifest.reveals),
    ]
    data = {"folder": str(folder), "bytes": int(size), "reveals": manifest.reveals}
    return answer._replace(data=data, view=[plain(line) for line in lines])


def _about_words(tokenizer: Tokenizer) -> str:
    """What an ARPA file's words are, and so what text its reader must be given."""
    if tokenizer.unknown is None:
        example = " ".join(word(tokenizer, token) for token in tokenizer.encode("the cat"))
        return (
            f"Its words are {tokenizer.name} tokens, not plain words: 'the cat' is '{example}'. "
            "Scores of text that is not spelt so mean nothing. For plain text or a speech decoder, "
            "set tokenize.tokenizer to whitespace, run `dvc repro`, and export again."
        )
    about = "Its words are plain words. Give a reader one document on each line"
    if tokenizer.style.lowercase:
        about += ", in lower case"
    if tokenizer.name == "word":
        about += ", with spaces around punctuation"
    spellings = ((tokenizer.label(token), word(tokenizer, token)) for token in range(tokenizer.eot))
    if encoded := [f"'{text}' is '{spelt}'" for text, spelt in spellings if spelt != text]:
        about += f". Some words ({len(encoded):,}) are percent-encoded: {encoded[0]}"
    return f"{about}."


def _about_readers(n: int) -> str:
    """What reads an ARPA file of this order."""
    readers = "KenLM (query, build_binary, the kenlm package) and decoders such as pyctcdecode"
    if n <= KENLM_MAX_ORDER:
        return f"{readers} read it."
    return (
        f"{readers} refuse an order above {KENLM_MAX_ORDER}, and this is {n}. Lower ngram.n, or "
        f"build KenLM with `cmake -DKENLM_MAX_ORDER={n}`."
    )


def arpa(subject: Subject, file: Path, force: bool) -> Answer:
    """Write the n-gram model in the ARPA format."""
    model = subject.models.ngram
    answer = subject.answer(None, [], f"ngram ({model.summary})", model.settings)  # may refuse
    with _writing(file, force) as staged:
        sizes = write_arpa(model, staged)
    notes = [_about_words(model.tokenizer), _about_readers(model.n)]
    view = [plain(line) for line in (f"Wrote {sum(sizes):,} n-grams to {file}.", *notes)]
    return answer._replace(data={"file": str(file), "ngrams": sizes, "notes": notes}, view=view)


def _cell(label: str) -> str:
    """A label that a spreadsheet will not take for a formula or the start of a quotation."""
    shown = visible(label)
    return f"'{shown}" if shown.startswith('"') else spreadsheet_text(shown)


def embeddings(subject: Subject, name: str | None, folder: Path, force: bool) -> Answer:
    """Write a network's token vectors and their labels."""
    models = subject.models
    name = models.network_name(name)
    answer = subject.answer(None, [], name, models.config(name).settings(name))  # may refuse
    space = trained_space(models, name)
    vectors, counts = space.vectors, space.counts
    ids = by_count(counts)
    lines = [f"{_cell(models.tokenizer.label(i))}\t{i}\t{counts[i]}\n" for i in ids.tolist()]
    files = {"vectors": folder / "vectors.tsv", "metadata": folder / "metadata.tsv"}
    with _writing(files["vectors"], force) as numbers, _writing(files["metadata"], force) as labels:
        np.savetxt(numbers, vectors[ids], "%.8g", "\t")
        labels.write_bytes("".join(["token\tid\tcount\n", *lines]).encode())
    message = f"Wrote {len(ids):,} tokens to {files['vectors']} and {files['metadata']}."
    data = {"tokens": len(ids), **{key: str(path) for key, path in files.items()}}
    return answer._replace(data=data, view=[plain(message)])
