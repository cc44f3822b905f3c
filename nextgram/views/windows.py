"""Training windows: those that the pipeline stored, and those of any text, length and stride."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from nextgram.storage.stamps import Record
from nextgram.tensors.params import WindowParams
from nextgram.tokens.tokenizer import Tokenizer

if TYPE_CHECKING:  # it imports torch
    from nextgram.tensors.windows import Windows

OPENING = 512  # tokens of a text that a picture of its windows holds, at most
SHORT = 80  # tokens of a text that is shown whole


class Window(Record):
    """An input, and its target: the same tokens moved by one."""

    input: list[int]
    target: list[int]
    input_text: str
    target_text: str


class SlidingWindows(Record):
    """The first windows of a text, on its opening tokens."""

    ids: list[int]
    tokens: list[str]
    total: int  # tokens in the whole text
    length: int
    stride: int
    limit: int  # windows to show

    @property
    def count(self) -> int:
        """How many windows the whole text gives. Each needs one token more, for its last target."""
        return len(range(0, self.total - self.length, self.stride))

    @property
    def starts(self) -> list[int]:
        """Where the shown windows begin. Only the first may run past the opening."""
        whole = range(0, len(self.ids) - self.length, self.stride)[: self.limit]
        return list(whole) or ([0] if self.count else [])

    @property
    def short(self) -> bool:
        """Whether the picture is of the text, rather than of its first windows."""
        return self.total <= SHORT or not self.count

    @property
    def reach(self) -> int:
        """How many tokens the picture spans: of a long text, the shown windows and their gaps."""
        if self.short:
            return min(self.total, SHORT)
        return min(self.total, self.starts[-1] + max(self.length + 1, self.stride))

    @property
    def inputs(self) -> list[list[int]]:
        """The ids `[window][position]` that a network reads."""
        return [self.ids[:-1][start : start + self.length] for start in self.starts]

    @property
    def targets(self) -> list[list[int]]:
        """The ids `[window][position]` that it must predict."""
        return [self.ids[1:][start : start + self.length] for start in self.starts]

    @property
    def skipped(self) -> int:
        """How many tokens of the whole text are in no window, as an input or as a target."""
        if not self.count:
            return self.total
        span = self.length + 1
        return self.total - span - (self.count - 1) * min(self.stride, span)

    def use(self, position: int) -> Literal["target", "input", "skipped"]:
        """What the windows make of a token: some window's target, only an input, or nothing."""
        if not self.count:
            return "skipped"
        last_start = (self.count - 1) * self.stride
        start_before = min((position - 1) // self.stride * self.stride, last_start)
        if position > 0 and position - start_before <= self.length:
            return "target"
        return "input" if position % self.stride == 0 and position <= last_start else "skipped"


def sliding_windows(
    tokenizer: Tokenizer, ids: Sequence[int], length: int, stride: int, limit: int = 6
) -> SlidingWindows:
    """Slide a window over any ids, as the windows stage does over a split."""
    params = WindowParams.parse({"length": length, "stride": stride}, "windows")
    opening = [int(token) for token in ids[:OPENING]]
    return SlidingWindows(
        ids=opening,
        tokens=[tokenizer.label(token) for token in opening],
        total=len(ids),
        length=params.length,
        stride=params.stride,
        limit=limit,
    )


def first_windows(windows: "Windows", tokenizer: Tokenizer, limit: int) -> list[Window]:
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
