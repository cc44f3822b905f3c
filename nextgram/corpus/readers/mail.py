"""E-mail, as one message or as an mbox file: the bodies, without headers and attachments."""

import codecs
import email
import email.policy
import mailbox
from collections.abc import Iterator
from contextlib import closing
from email.message import EmailMessage

from nextgram.corpus.file import Cell, File, Malformed
from nextgram.corpus.packing import is_compressed, open_bytes
from nextgram.corpus.params import CorpusParams, find_encoding
from nextgram.corpus.readers.html import visible_text
from nextgram.corpus.tally import Tally
from nextgram.runtime.errors import Setting, UserError

LARGEST = 100_000_000  # bytes in a message, with its attachments


def read(file: File, corpus: CorpusParams, tally: Tally) -> Iterator[Cell]:
    """Each message's body, in the encoding that it names or else in the corpus's."""
    for number, raw in enumerate(_messages(file), 1):
        message = email.message_from_bytes(raw, EmailMessage, policy=email.policy.default)
        body = message.get_body(("plain", "html"))
        if body is None:
            yield Cell(number, None)
            continue
        encoding = body.get_content_charset(corpus.encoding)
        try:
            text = find_encoding(encoding).codec_info.decode(body.get_payload(decode=True))[0]
        except (LookupError, ValueError):
            error = UserError(
                f"{file.shown}, message {number} is not valid {encoding}.",
                "If the messages name no encoding, use ",
                Setting("encoding"),
                " to name theirs.",
            )
            yield Cell(number, Malformed("messages in a wrong encoding", error))
        else:
            is_page = body.get_content_subtype() == "html"
            yield Cell(number, visible_text(text, file.shown) if is_page else text)


def _messages(file: File) -> Iterator[bytes]:
    """The one message in a file, or each of those in an mbox file."""
    with open_bytes(file) as stream:
        content = stream.read(LARGEST).removeprefix(codecs.BOM_UTF8)
        is_all = not stream.read(1)
    if content.startswith(b"From ") and not is_compressed(file):
        with closing(mailbox.mbox(file.path, create=False)) as box:
            yield from map(box.get_bytes, box.iterkeys())
    elif is_all and not content.startswith(b"From "):
        yield content
    else:
        raise UserError(
            f"{file.shown} is a compressed mbox file, or one message of over {LARGEST:,} bytes.",
            "Unpack it, or take out its attachments.",
        )
