"""An n-gram model of a sequence at once, with no folder to keep."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

from nextgram.models.ngram.estimate import estimate
from nextgram.models.ngram.params import NgramParams
from nextgram.models.ngram.query import NgramModel
from nextgram.models.ngram.tables import Tables
from nextgram.runtime.tasks import run_here
from nextgram.storage.arrays import Array
from nextgram.tokens.tokenizer import Tokenizer


def fit_ngram(sequence: Iterable[Array], tokenizer: Tokenizer, params: NgramParams) -> NgramModel:
    """Estimate in the system's temporary folder, so that the text may be larger than memory."""
    with tempfile.TemporaryDirectory(prefix="nextgram-") as temporary:
        scratch, folder = Path(temporary), Path(temporary, "tables")
        estimate(sequence, tokenizer, params, folder, scratch, run_here)
        return NgramModel(Tables.open(folder, tokenizer.lineage).detached(), tokenizer)
