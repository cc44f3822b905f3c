"""Showing tokens and samples to people."""

from itertools import groupby

from nextgram.storage.artifact import Json
from nextgram.runtime.errors import printable

_SYMBOLS = str.maketrans({" ": "␣", "\n": "↵", "\t": "⇥"})


def visible(token: str) -> str:
    """A token with its white space in sight."""
    return printable(token.translate(_SYMBOLS))


def segments(sample: Json) -> list[tuple[str, str]]:
    """A sample's text in stretches, each marked as "prompt", "new" or "copied"."""
    prompt = sample["text"].removesuffix("".join(sample["pieces"]))
    runs = groupby(zip(sample["pieces"], sample["copied"], strict=True), key=lambda pair: pair[1])
    added = [
        ("".join(piece for piece, _ in run), "copied" if flag else "new") for flag, run in runs
    ]
    return [(printable(text), kind) for text, kind in [(prompt, "prompt"), *added] if text]


def gloss(ngram: Json) -> str:
    """What an n-gram reads as, where its tokens are only parts of characters."""
    in_parts = any("\\x" in token for token in ngram["tokens"]) and "\\x" not in ngram["text"]
    return f" = {visible(ngram['text'])}" if in_parts and "\ufffd" not in ngram["text"] else ""
