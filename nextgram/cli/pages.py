"""The commands that open a page in a browser, and their options."""

from typing import Annotated

from typer import Option, Typer

from nextgram.cli import options as o

commands = Typer()


@commands.command()
def report(
    browser: Annotated[bool, Option(help="Open it, besides printing its path.")] = True,
    rev: o.Rev = None,
    as_json: o.AsJson = False,
) -> None:
    """Open the report of the workspace, or of a past run."""
    from nextgram.cli.report import report
    from nextgram.project.runs.run import Run

    with Run(rev) as run:
        report(run, browser).print(as_json)
