"""The commands for experiments, and their options."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from nextgram.cli import options as o

commands = Typer()


@commands.command()
def compare(
    corpus: o.CorpusName = None,
    model: o.ModelName = "ngram",
    plot: Annotated[str | None, Option(metavar="PARAM", help="Plot against, say, ngram.n.")] = None,
    metric: Annotated[
        str | None,
        Option(help="To plot.", show_default="valid_perplexity; across vocabularies, valid_bpb"),
    ] = None,
    out: Annotated[Path | None, Option(help="Also save the plot, as .svg, .png or .pdf.")] = None,
    all_commits: Annotated[bool, Option("--all-commits", "-A", help="Not just the last.")] = False,
    as_json: o.AsJson = False,
) -> None:
    """Show experiments side by side. Only the params that differ are listed."""
    from nextgram.cli import compare
    from nextgram.cli.plot import Plot
    from nextgram.project.runs.run import Run

    wanted = Plot(plot, metric, out)
    compare.compare(Run(), corpus, model, wanted, all_commits).print(as_json)
