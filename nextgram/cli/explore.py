"""explore: serve the explorer, and open it in a browser."""

import os
import secrets
import shutil
import signal
import tempfile
import threading
import webbrowser
from pathlib import Path

from nextgram.explorer.serving import address, listen, server_on
from nextgram.project.runs.run import Run
from nextgram.runtime.errors import note


def _stop_at_once_on_a_signal() -> None:
    """Ctrl-C, `kill` or a closed terminal removes this process's temporary files and ends it.

    Python's own way out would wait for a thread that is inside torch, and then crash.
    """
    scratch = tempfile.tempdir = tempfile.mkdtemp(prefix="nextgram-explore-")

    def stop(*_: object) -> None:
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(0)

    for each in signal.Signals:
        ends = each.name in ("SIGINT", "SIGTERM", "SIGHUP")
        if ends and signal.getsignal(each) is not signal.SIG_IGN:  # as under nohup
            signal.signal(each, stop)


def _open_in_browser(url: str) -> None:
    """By way of a private file: every account can read a browser's command line."""
    with tempfile.NamedTemporaryFile("w", suffix=".html", delete=False) as file:
        file.write(f'<!doctype html><meta http-equiv="refresh" content="0;url={url}">')
    webbrowser.open(Path(file.name).as_uri())


def explore(run: Run, port: int | None, browser: bool) -> None:
    """Print the page's address, and answer until Ctrl-C."""
    run.corpus(None)  # an unknown revision or a broken params.yaml is said here, at once
    # One sentence is too little work to share out, and torch's waiting threads slow the others.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    with listen(port) as listening:
        token = secrets.token_hex(24)
        server, url = server_on(listening, run.root, run.rev, token), address(listening, token)
        _stop_at_once_on_a_signal()
        print(url, flush=True)
        note("The explorer is at that address, whose token is for you alone. Ctrl-C stops it.")
        if browser:  # one that runs in the terminal would not return before it has the page
            threading.Thread(target=_open_in_browser, args=[url], daemon=True).start()
        server.run()
