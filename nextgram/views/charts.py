"""A plot as a file, for a paper or a slide."""

import warnings
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

STYLE: Any = {
    "svg.hashsalt": "nextgram",
    "svg.fonttype": "none",  # the viewer has fonts for every script
    "text.parse_math": False,  # a $ in a label is a $
    "font.size": 10,
    "font.sans-serif": ["DejaVu Sans"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#8a909c",
    "legend.frameon": False,
}


def against_param(lines: dict[str, list[tuple[Any, float]]], x: str, y: str, path: Path) -> None:
    """Save a plot of one metric against one param, with a line for each label."""
    with mpl.rc_context(), warnings.catch_warnings():
        mpl.rcdefaults()  # the user's own Matplotlib settings have no say
        mpl.rcParams.update(STYLE)
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        canvas = Figure((5.0, 3.0), layout="constrained")
        axes = canvas.add_subplot(xlabel=x, ylabel=y)
        for label, points in lines.items():
            axes.plot(*zip(*points, strict=True), "o-", label=label)
        if all(isinstance(value, int) for points in lines.values() for value, _ in points):
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        if any(lines):
            axes.legend(fontsize=7)
        canvas.savefig(path, dpi=200)
