"""Subtitles (SubRip, WebVTT, SubStation Alpha): what is said, without times and styles."""

import html
import re
from collections.abc import Iterator

import pysubs2

from nextgram.corpus import decode
from nextgram.corpus.file import Cell, File
from nextgram.corpus.normalize import unwrap
from nextgram.corpus.params import CorpusParams
from nextgram.corpus.tally import Tally
from nextgram.runtime.errors import Setting, UserError

# WebVTT has blocks that nobody sees, a name above any cue, and times and voices within one.
NOT_SAID = re.compile(
    r"(?<=\n\n)(?:NOTE|STYLE|REGION)\b.*(?:\n.+)*|(?<=\n\n).+\n(?=.*-->)|<[\d:.]+>"
)


def read(file: File, corpus: CorpusParams, tally: Tally) -> Iterator[Cell]:
    """Each cue's words, on one line."""
    text = decode.whole(file, corpus.encoding, tally)
    if text.startswith("WEBVTT"):
        text = NOT_SAID.sub("", text)
    try:
        cues = pysubs2.SSAFile.from_string(text).events if text.strip() else []
    except (pysubs2.exceptions.Pysubs2Error, ValueError):
        raise UserError(
            f"{file.shown} is not a file of subtitles.",
            "To read it as it stands, use ",
            Setting("format", "text"),
            ".",
        ) from None
    for number, cue in enumerate(cues, 1):
        if cue.is_text:
            yield Cell(number, html.unescape(unwrap(cue.plaintext.strip())))
