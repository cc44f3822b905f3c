"""report: open a run's page in a browser."""

import webbrowser

from nextgram.cli.output import Answer, plain
from nextgram.project.layout import REPORT
from nextgram.project.runs.provenance import out_of_date
from nextgram.project.runs.run import Run


def report(run: Run, browser: bool) -> Answer:
    """Say where the page is, and open it if there is a browser."""
    page, stale = run.locate(REPORT.as_posix()), out_of_date(run)
    if browser:
        webbrowser.open(page.as_uri())
    return Answer({"file": str(page)}, [plain(page)], stale=stale)
