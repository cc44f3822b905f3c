"""report: open a run's page in a browser."""

import webbrowser

from nextgram.cli.output import Answer, plain
from nextgram.project.runs.freshness import report_staleness
from nextgram.project.runs.run import Run
from nextgram.storage.layout import REPORT


def report(run: Run, browser: bool) -> Answer:
    """Say where the page is, and open it if there is a browser."""
    page, stale = run.locate(REPORT.as_posix()), report_staleness(run)
    if browser:
        webbrowser.open(page.as_uri())
    return Answer({"file": str(page)}, [plain(page)], stale=stale)
