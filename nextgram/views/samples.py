"""A sample's text, marked by where each part of it comes from."""

from itertools import groupby

from nextgram.escaping import printable
from nextgram.generation.generated_text import Sample


def segments(sample: Sample) -> list[tuple[str, str]]:
    """A sample's text in spans, each marked as "prompt", "new" or "copied"."""
    spans = [(sample.text.removesuffix("".join(sample.pieces)), "prompt")]
    marked = zip(sample.pieces, sample.copied, strict=True)
    for copied, run in groupby(marked, key=lambda pair: pair[1]):
        spans.append(("".join(piece for piece, _ in run), "copied" if copied else "new"))
    return [(printable(text), kind) for text, kind in spans if text]
