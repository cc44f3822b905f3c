"""The report's charts, as SVG whose bytes depend on the data alone."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter, StrMethodFormatter

from nextgram.views.text import colour, figure, visible

if TYPE_CHECKING:  # a stage that draws one of these need not depend on the code of the others
    from nextgram.models.neural.config import LossPoint
    from nextgram.views.embeddings import MapPoint
    from nextgram.views.statistics import OrderTrial, RankedToken

INK, FAINT = "#1f2430", "#8a909c"
STYLE: Any = {
    "svg.hashsalt": "nextgram",
    "svg.fonttype": "none",  # the browser has fonts for every script
    "text.parse_math": False,  # a $ in a token is a $
    "font.size": 10,
    "font.sans-serif": ["DejaVu Sans"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": FAINT,
    "legend.frameon": False,
}


@contextmanager
def chart(target: Path | io.StringIO, x: str, y: str, height: float = 3.0) -> Iterator[Axes]:
    """Axes to draw on, saved on leaving. The user's own Matplotlib settings have no say."""
    with mpl.rc_context(), warnings.catch_warnings():
        mpl.rcdefaults()
        mpl.rcParams.update(STYLE)
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        canvas = Figure((5.0, height), layout="constrained")
        yield canvas.add_subplot(xlabel=x, ylabel=y)
        if isinstance(target, Path):
            canvas.savefig(target, dpi=200)
        else:
            undated = dict.fromkeys(("Date", "Creator", "Format", "Type"))
            canvas.savefig(target, format="svg", metadata=undated, transparent=True)


def _inline(svg: io.StringIO) -> str:
    return "<svg" + svg.getvalue().partition("<svg")[2]


def zipf(points: "list[RankedToken]") -> str:
    """Token counts by rank, on logarithmic axes."""
    with chart(svg := io.StringIO(), "rank of the token", "count in train") as axes:
        ranks, counts = [p.rank for p in points], [p.count for p in points]
        axes.loglog([1, counts[0]], [counts[0], 1], "--", color=FAINT, label="count ∝ 1 / rank")
        axes.loglog(ranks, counts, ".", color=colour("ngram"))
        for point in points[:: max(3, len(points) // 6)]:
            place = (point.rank, point.count)
            axes.annotate(visible(point.token)[:16], place, (4, 4), textcoords="offset points")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
            axis.set_minor_formatter(NullFormatter())
        axes.legend()
    return _inline(svg)


def by_order(trial: "OrderTrial") -> str:
    """A bar for each order's perplexity. A page can pick one out by its id, such as `order-3`."""
    with chart(svg := io.StringIO(), "n", f"{trial.split} perplexity") as axes:
        orders = [str(order) for order in trial.perplexity]
        bars = axes.bar(orders, list(trial.perplexity.values()), color="#e5c9a8")
        for bar, order in zip(bars, orders, strict=True):
            bar.set_gid(f"order-{order}")
        axes.bar_label(bars, fmt=figure, padding=2)
    return _inline(svg)


def losses(curve: "list[LossPoint]", name: str) -> str:
    """A network's loss on train and on valid, by step."""
    with chart(svg := io.StringIO(), "step", "loss (nats for each token)") as axes:
        steps, train = [point.step for point in curve], [point.train_loss for point in curve]
        axes.plot(steps, train, "--", color=colour(name), label="train")
        if valid := [point.valid_loss for point in curve if point.valid_loss is not None]:
            axes.plot(steps, valid, ".-", color=colour(name), label="valid")
            kept = valid.index(min(valid))
            axes.plot(steps[kept], valid[kept], "o", color=INK, fillstyle="none", label="kept")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.legend()
    return _inline(svg)


def embedding_map(points: "list[MapPoint]", name: str) -> str:
    """Frequent tokens are labelled first, and a label that would cover another is left off."""
    with chart(svg := io.StringIO(), "", "", height=4.0) as axes:
        axes.set_axis_off()
        axes.scatter([p.x for p in points], [p.y for p in points], 9, colour(name), alpha=0.3)
        axes.margins(0.08)
        (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
        taken: list[tuple[float, float, float]] = []
        for point in points:
            label = visible(point.token.strip() or point.token)[:16]
            x, y = (point.x - left) / (right - left), (point.y - bottom) / (top - bottom)
            reach = 0.0085 * len(label.encode()) + 0.008
            if all(abs(x - u) > reach + r or abs(y - v) > 0.045 for u, v, r in taken):
                taken.append((x, y, reach))
                axes.text(point.x, point.y, label, size=10, color=INK, ha="center", va="bottom")
    return _inline(svg)


def against_param(lines: dict[str, list[tuple[Any, float]]], x: str, y: str, path: Path) -> None:
    """Save a plot of one metric against one param, with a line for each label."""
    with chart(path, x, y) as axes:
        for label, points in lines.items():
            axes.plot(*zip(*points, strict=True), "o-", label=label)
        if all(isinstance(value, int) for points in lines.values() for value, _ in points):
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        if any(lines):
            axes.legend(fontsize=7)
