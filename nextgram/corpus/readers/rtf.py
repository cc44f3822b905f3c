"""Rich Text Format: the text without its fonts, pictures and control words."""

from collections.abc import Iterator

from striprtf.striprtf import rtf_to_text

from nextgram.corpus import decode
from nextgram.corpus.file import Cell, File
from nextgram.corpus.params import CorpusParams
from nextgram.corpus.tally import Tally
from nextgram.runtime.errors import UserError


def read(file: File, corpus: CorpusParams, tally: Tally) -> Iterator[Cell]:
    """The text, with a line for each paragraph. The file names its own code page."""
    try:
        text = rtf_to_text(decode.whole(file, corpus.encoding, tally))
    except (ValueError, LookupError, TypeError) as error:
        raise UserError(
            f"{file.shown} is not valid RTF ({error}).",
            "Open it in a word processor, and save it as UTF-8 text.",
        ) from None
    # RTF writes an emoji as the two halves of a surrogate pair.
    yield Cell(1, text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass"))
