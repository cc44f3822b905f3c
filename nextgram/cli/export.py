"""export: models in other tools' formats."""

from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np

from nextgram.storage.artifact import replacing
from nextgram.runtime.errors import UserError
from nextgram.cli.look_up import trained_table
from nextgram.cli.output import Answer, plain
from nextgram.views.text import visible
from nextgram.models.catalog import Models
from nextgram.models.ngram.arpa import write_arpa
from nextgram.tokens.vocab import by_count


def _writing(path: Path, force: bool) -> AbstractContextManager[Path]:
    if str(path) == "-":
        raise UserError("Exports go to files, not to standard output. Give a file's name.")
    if path.is_dir() or (path.exists() and not force):
        raise UserError(f"{path} already exists. Choose another name, or add --force for a file.")
    return replacing(path)


def arpa(models: Models, file: Path, force: bool) -> Answer:
    with _writing(file, force) as staged:
        sizes = write_arpa(models.ngram, staged)
    return Answer(
        {"file": str(file), "ngrams": sizes}, [plain(f"Wrote {sum(sizes):,} n-grams to {file}.")]
    )


def _cell(label: str) -> str:
    """A label that a spreadsheet will not take for a formula or the start of a quotation."""
    return f"'{visible(label)}" if label[0] in '=+-@"' else visible(label)


def embeddings(models: Models, name: str | None, folder: Path, force: bool) -> Answer:
    vectors, counts = trained_table(models, name)
    ids = by_count(counts)
    lines = [f"{_cell(models.tokenizer.label(i))}\t{i}\t{counts[i]}\n" for i in ids.tolist()]
    files = {"vectors": folder / "vectors.tsv", "metadata": folder / "metadata.tsv"}
    with _writing(files["vectors"], force) as numbers, _writing(files["metadata"], force) as labels:
        np.savetxt(numbers, vectors[ids], "%.8g", "\t")
        labels.write_bytes("".join(["token\tid\tcount\n", *lines]).encode())
    message = f"Wrote {len(ids):,} tokens to {files['vectors']} and {files['metadata']}."
    return Answer(
        {"tokens": len(ids), **{k: str(path) for k, path in files.items()}}, [plain(message)]
    )
