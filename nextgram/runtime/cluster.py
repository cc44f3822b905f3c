"""Running tasks on Dask distributed, whose workers share the project's filesystem.

A result must not depend on where it was made, so each task first checks its worker. And no stage
may wait for ever, so a lost scheduler, or the loss of the last worker, ends it with a message.
"""

import hashlib
import logging
import pickle
import platform
import queue
import secrets
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nextgram.runtime.errors import UserError
from nextgram.runtime.progress import progress

if TYPE_CHECKING:
    from distributed import Client, Future

PATIENCE = 5  # seconds to wait for a scheduler, and again for its first worker
RESTART = 60  # seconds to wait for a new worker, once all have gone
LOCAL = "or unset NEXTGRAM_SCHEDULER to run on this machine."
SAME_ENVIRONMENT = f"Restart the workers from this project's folder and environment, {LOCAL}"


@cache
def code_version() -> str:
    """A hash of this library, as the process first saw it, and the versions that shape bytes."""
    library = Path(__file__).parent.parent
    sources = sorted(
        p for p in library.rglob("*.py") if p.relative_to(library).parts[0] != "template"
    )
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources))
    major, minor, _ = platform.python_version_tuple()
    packages = (f"{name} {version(name)}" for name in ("numpy", "pyarrow", "tiktoken"))
    return f"Python {major}.{minor}, nextgram {digest.hexdigest()[:8]}, {', '.join(packages)}"


def run_if_fit(expected: str, marker: str, work: bytes | None) -> Any:
    """On a worker: run the pickled `work`, if the worker has our code and sees our files."""
    worker = f"A worker on {platform.node()}"
    if code_version() != expected:
        raise UserError(
            f"{worker} has other code ({code_version()}; here it is {expected}).", SAME_ENVIRONMENT
        )
    if not Path(marker).exists():
        raise UserError(
            f"{worker} cannot see {Path(marker).parent}.",
            f"Mount the project at the same path on every worker, {LOCAL}",
        )
    return pickle.loads(work)() if work else None


@dataclass(frozen=True)
class _Call:
    """A call of `run_if_fit`, which `pickle.loads` makes when it is given this object's pickle.

    So only names and data travel. A function sent whole is bytecode, which crashes another version
    of Python, and one that Dask is given by name must also be installed on the scheduler.
    """

    marker: Path
    work: bytes | None = None

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        return run_if_fit, (code_version(), str(self.marker), self.work)


def _wait_for_a_worker(client: "Client", address: str, seconds: float) -> None:
    try:
        client.wait_for_workers(1, timeout=seconds)
    except TimeoutError:
        raise UserError(
            f"The scheduler at {address} has had no workers for {seconds} seconds.",
            f"Start `dask worker {address}`, {LOCAL}",
        ) from None


def _check_workers(client: "Client", marker: Path) -> None:
    """Refuse an unfit worker before any work starts. One that dies just now is passed over."""
    answers = client.run(pickle.loads, pickle.dumps(_Call(marker)), on_error="return")
    for answer in answers.values():
        if isinstance(answer, Exception) and not isinstance(answer, OSError):
            raise answer


def _as_finished(
    client: "Client", address: str, futures: list["Future[Any]"]
) -> Iterator["Future[Any]"]:
    """Each future when it is done. Dask's `as_completed` would wait for ever without workers."""
    finished: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()
    for future in futures:
        future.add_done_callback(finished.put)
    waiting = len(futures)
    while waiting:
        try:
            future = finished.get(timeout=PATIENCE)
        except queue.Empty:
            _wait_for_a_worker(client, address, RESTART)
        else:
            waiting -= 1
            yield future


@contextmanager
def _explaining(client: "Client", address: str) -> Iterator[None]:
    """Turn a failure of the cluster into its message. A task's own error passes unchanged."""
    from distributed import KilledWorker
    from distributed.comm.core import CommClosedError

    try:
        yield
    except KilledWorker:
        raise UserError(
            f"One task killed several workers of {address}.", f"Give them more memory, {LOCAL}"
        ) from None
    except ImportError as error:
        raise UserError(f"A worker has other code ({error}).", SAME_ENVIRONMENT) from None
    except Exception as error:
        # Which error a lost scheduler gives depends on the call that meets the loss.
        if client.status == "running" and not isinstance(error, CancelledError | CommClosedError):
            raise
        raise UserError(
            f"The connection to the Dask scheduler at {address} was lost.",
            f"Start `dask scheduler` and its workers, and run the command again, {LOCAL}",
        ) from None


@contextmanager
def connect(address: str, shared: Path) -> Iterator[Callable[..., list[Any]]]:
    """A `run(task, items, label)` on the scheduler's workers, which must see `shared`."""
    try:
        from distributed import Client
    except ModuleNotFoundError:
        raise UserError(
            "NEXTGRAM_SCHEDULER needs Dask.", f"Run `pip install distributed`, {LOCAL}"
        ) from None
    # Dask would add its own tracebacks, and a table of versions, to our one message.
    for name in ("distributed", "distributed.client"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", "Mismatched versions found")
    try:
        client = Client(address, timeout=PATIENCE, set_as_default=False)
    except (OSError, ValueError):
        raise UserError(
            f"No Dask scheduler answers at {address}.", f"Start `dask scheduler` there, {LOCAL}"
        ) from None
    marker = shared / f"marker-{secrets.token_hex(8)}"

    def run(task: Callable[[Any], Any], items: Sequence[Any], label: str) -> list[Any]:
        calls = [pickle.dumps(_Call(marker, pickle.dumps(partial(task, item)))) for item in items]
        results = {}
        with _explaining(client, address):
            futures = client.map(pickle.loads, calls, pure=False)
            finished = _as_finished(client, address, futures)
            for future in progress(finished, label, total=len(items), unit="task"):
                results[future.key] = future.result()
                future.release()  # or Dask would run it again when its worker dies
        return [results[future.key] for future in futures]

    with client:
        marker.touch()
        with _explaining(client, address):
            _wait_for_a_worker(client, address, PATIENCE)
            _check_workers(client, marker)
        yield run
