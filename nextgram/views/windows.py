"""Training windows, decoded."""

from nextgram.storage.stamps import Record
from nextgram.tensors.windows import Windows
from nextgram.tokens.tokenizer import Tokenizer


class Window(Record):
    """An input, and its target: the same tokens moved by one."""

    input: list[int]
    target: list[int]
    input_text: str
    target_text: str


def first_windows(windows: Windows, tokenizer: Tokenizer, limit: int) -> list[Window]:
    """The first windows of a split."""
    inputs, targets = windows[:limit]  # each [limit, length]
    return [
        Window(
            input=ids,
            target=moved,
            input_text=tokenizer.decode(ids),
            target_text=tokenizer.decode(moved),
        )
        for ids, moved in zip(inputs.tolist(), targets.tolist(), strict=True)
    ]
