"""explore: serve the explorer, and open it in a browser."""

import os
import signal
import threading
import webbrowser

from nextgram.explorer.serving import address, listen, server_on
from nextgram.project.runs.run import Run
from nextgram.runtime.errors import note


def _tidy_up_when_stopped() -> None:
    """Let `kill` and a closed terminal act as Ctrl-C does, so that temporary tables are removed."""
    for each in signal.Signals:
        if each.name in ("SIGTERM", "SIGHUP") and signal.getsignal(each) is signal.SIG_DFL:
            signal.signal(each, signal.default_int_handler)


def explore(run: Run, port: int | None, browser: bool) -> None:
    """Print the page's address, and answer until Ctrl-C."""
    run.corpus(None)  # an unknown revision or a broken params.yaml is said here, at once
    # One sentence is too little work to share out, and torch's waiting threads slow the others.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    with listen(port) as listening:
        server = server_on(listening, run.root, run.rev)
        print(address(listening), flush=True)
        note("The explorer is at that address, for this machine alone. Ctrl-C stops it.")
        if browser:  # one that runs in the terminal would not return before it has the page
            threading.Thread(target=webbrowser.open, args=[address(listening)], daemon=True).start()
        _tidy_up_when_stopped()
        server.run()
