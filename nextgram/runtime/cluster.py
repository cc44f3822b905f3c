"""Running tasks on Dask distributed, whose workers share the project's filesystem."""

import hashlib
import logging
import pickle
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from nextgram.runtime.errors import UserError
from nextgram.runtime.progress import progress

PATIENCE = 5  # seconds to wait for a scheduler, and again for its first worker
LOCAL = "or unset NEXTGRAM_SCHEDULER to run on this machine"


@cache
def code_version() -> str:
    """A hash of this library, as the process first saw it, and of the versions that shape bytes."""
    from importlib.metadata import version

    library = Path(__file__).parent.parent
    sources = sorted(
        p for p in library.rglob("*.py") if p.relative_to(library).parts[0] != "template"
    )
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources))
    packages = (f"{name} {version(name)}" for name in ("numpy", "pyarrow", "tiktoken"))
    return f"nextgram {digest.hexdigest()[:8]}, {', '.join(packages)}"


def _guard(marker: Path) -> Callable[[bytes | None], tuple[str | None, Any]]:
    """A function that runs a pickled call only on a fit worker. It gives (fault, result).

    Being a closure, it travels by value, so it also runs where nextgram is absent or different.
    """
    expected = code_version()

    def guarded(call: bytes | None) -> tuple[str | None, Any]:
        try:
            from nextgram.runtime.cluster import code_version as version_there

            found = version_there()
        except ImportError:
            found = "no nextgram"
        if found != expected:
            return (
                f"has other code ({found}; here it is {expected}). "
                "Restart the workers from this project's folder and environment"
            ), None
        if not marker.exists():
            return (
                f"cannot see {marker.parent}. Mount the project at the same path on every worker"
            ), None
        if call is None:
            return None, None
        task, item = pickle.loads(call)
        return None, task(item)

    return guarded


@contextmanager
def connect(address: str, shared: Path) -> Iterator[Callable[..., list[Any]]]:
    try:
        from distributed import Client, KilledWorker, as_completed
    except ModuleNotFoundError:
        raise UserError(
            f'NEXTGRAM_SCHEDULER needs Dask. Run pip install ".[cluster]" in the checkout, {LOCAL}.'
        ) from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=PATIENCE, set_as_default=False)
    except (OSError, ValueError):
        raise UserError(
            f"No Dask scheduler answers at {address}. Start `dask scheduler` there, {LOCAL}."
        ) from None

    marker = shared / f"marker-{secrets.token_hex(8)}"
    marker.touch()
    guarded = _guard(marker)

    def run(task: Callable[[Any], Any], items: Sequence[Any], label: str) -> list[Any]:
        futures = client.map(guarded, [pickle.dumps((task, item)) for item in items], pure=False)
        places = {future.key: place for place, future in enumerate(futures)}
        finished, results = as_completed(futures, loop=client.loop), [None] * len(items)
        for future in progress(finished, label, total=len(items), unit="task"):
            fault, results[places[future.key]] = future.result()
            if fault:
                raise UserError(f"A worker that joined {address} {fault}, {LOCAL}.")
            future.release()  # or Dask would run it again when its worker dies
        return results

    with client:
        try:
            client.wait_for_workers(1, timeout=PATIENCE)
        except TimeoutError:
            raise UserError(
                f"The scheduler at {address} has no workers. "
                f"Start `dask worker {address}`, {LOCAL}."
            ) from None
        # A worker that dies now is passed over. Each task checks its own worker again.
        for worker, (fault, _) in client.run(guarded, None, on_error="ignore").items():
            if fault:
                raise UserError(f"The worker at {worker} {fault}, {LOCAL}.")
        try:
            yield run
        except KilledWorker:
            raise UserError(
                f"One task killed several workers of {address}. Give them more memory, {LOCAL}."
            ) from None
