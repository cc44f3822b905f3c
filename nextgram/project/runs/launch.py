"""Running one DVC experiment in a temporary folder, with its output in a log."""

import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

POLL = 0.1  # seconds
UNDER_WAY = "Reproducing experiment"  # DVC says so once it has left the workspace as it found it
STOP_SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]


@contextmanager
def _noting_stop_requests() -> Iterator[list[int]]:
    """Inside this block Ctrl-C, `kill` and a closed terminal only add to the list."""
    requests: list[int] = []
    before = {
        each: signal.signal(each, lambda number, _: requests.append(number))
        for each in STOP_SIGNALS
        if signal.getsignal(each) != signal.SIG_IGN  # as under nohup
    }
    try:
        yield requests
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)


def _interrupt(process: "subprocess.Popen[bytes]") -> None:
    if sys.platform != "win32":  # there the console has told every process already
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGINT)


def run_experiment(
    root: Path, name: str, overrides: list[str], log: Path, on_stage: Callable[[str], None]
) -> bool:
    """Whether it succeeded. `on_stage` hears again and again which stage is running.

    While DVC sets an experiment up, the user's uncommitted edits are in git's stash. So it runs out
    of the terminal's reach, and is told of a Ctrl-C only when that moment has passed.
    """
    command = [sys.executable, "-m", "dvc", "exp", "run", "--temp", f"--name={name}"]
    command += [f"--set-param={override}" for override in overrides]
    # The stages run whichever `python` comes first, and that must be this one.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    log.parent.mkdir(parents=True, exist_ok=True)
    with _noting_stop_requests() as requests, log.open("wb") as output:
        process = subprocess.Popen(
            command,
            cwd=root,
            env=os.environ | {"PATH": path, "PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8"},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        passed_on = None
        while process.poll() is None:
            time.sleep(POLL)
            said = log.read_text("utf-8", "replace")
            stages = re.findall(r"Running stage '(.+)'", said)
            if not requests:
                on_stage(stages[-1] if stages else "")
            # DVC can miss a signal. If it starts another stage, it is told again.
            elif UNDER_WAY in said and passed_on != (len(requests), len(stages)):
                _interrupt(process)
                passed_on = (len(requests), len(stages))
    if requests:
        raise KeyboardInterrupt
    return process.returncode == 0


def why_it_failed(log: Path) -> str:
    """A stage's own message if there is one, or else DVC's."""
    said = log.read_text("utf-8", "replace")
    messages = re.findall(r"(?m)^error: (.*)", said) or re.findall(r"(?m)^ERROR: (.*)", said)
    return messages[0] if messages else "DVC stopped without a message."
