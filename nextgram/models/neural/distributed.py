"""Data parallelism: several processes train one network, each on its share of every batch.

torchrun starts them. Each holds the whole network, and DistributedDataParallel averages their
gradients in the backward pass, so all take the same step. In a single process, every function here
but `launch` changes nothing.
"""

import logging
import os
import signal
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch import distributed as group

from nextgram.models.neural.params import TrainParams
from nextgram.runtime.errors import UserError, explain

T = TypeVar("T")
AGAIN = "Run the same command again: in a project, training goes on from its last validation."


def _is_worker() -> bool:
    return group.is_available() and group.is_initialized()


def rank() -> int:
    """This process's number, from 0."""
    return group.get_rank() if _is_worker() else 0


def threads(of_machine: int) -> int:
    """This process's share of its machine's threads."""
    return max(1, of_machine // int(os.environ["LOCAL_WORLD_SIZE"])) if _is_worker() else of_machine


def take_own_gpu(params: TrainParams) -> None:
    """Each process of a machine has a GPU of its own."""
    if params.device == "cuda" and _is_worker():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))


def synchronised(module: nn.Module) -> nn.Module:
    """The module, with its gradients averaged over the processes."""
    return nn.parallel.DistributedDataParallel(module) if _is_worker() else module


def share(numbers: Tensor) -> Tensor:
    """This process's part of a batch. A part that would be short wraps round to the start."""
    if not _is_worker():
        return numbers
    each = -(-len(numbers) // group.get_world_size())
    return numbers[torch.arange(rank() * each, (rank() + 1) * each) % len(numbers)]


def mean(values: Tensor) -> Tensor:
    """The mean of every process's values."""
    if _is_worker():
        group.all_reduce(values)
        values /= group.get_world_size()
    return values


def from_first(value: T) -> T:
    """The first process's value, for all."""
    box = [value]
    if _is_worker():
        group.broadcast_object_list(box)
    return box[0]


def processes_here(params: TrainParams) -> int:
    """How many train on this machine. torchrun takes the number of machines from PET_NNODES."""
    if params.processes == 1:
        return 1
    machines = os.environ.get("PET_NNODES", "1")
    if not machines.isdecimal() or not int(machines) or params.processes % int(machines):
        raise UserError(
            f"train.processes is {params.processes}, and PET_NNODES is {machines!r}.",
            "Give a number of machines that divides the number of processes.",
        )
    here = params.processes // int(machines)
    gpus = {"cpu": here, "cuda": torch.cuda.device_count(), "mps": 0}[params.device]
    if here > gpus:
        raise UserError(
            f"{here} processes would train on this machine, which has {gpus} {params.device} "
            "devices for them.",
            "Lower train.processes.",
        )
    return here


def launch(work: Callable[[], T], params: TrainParams) -> T:
    """Have torchrun do the work in each of `params.processes`. Gives the first one's result."""
    from torch.distributed import run as torchrun
    from torch.distributed.elastic.multiprocessing import SignalException
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

    options = [f"--nproc-per-node={processes_here(params)}"]
    if "PET_NNODES" not in os.environ:
        options += ["--standalone", "--local-addr=127.0.0.1"]
    # torchrun takes over the signals and the log of the process that calls it.
    handlers = {each: signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM)}
    logging.getLogger("torch.distributed").setLevel(logging.CRITICAL)
    with tempfile.TemporaryDirectory(prefix="nextgram-") as temporary:
        job = Path(temporary)
        torch.save(sys.path, job / "path")  # where a user's own kind of network is found
        torch.save(work, job / "work")
        options += [f"--log-dir={job}", "--module", __name__, temporary, params.device]
        try:
            torchrun.run(torchrun.parse_args(options))
        except SignalException:
            raise KeyboardInterrupt from None
        except ChildFailedError as failed:
            killed = {n: f for n, f in failed.failures.items() if f.exitcode == -signal.SIGKILL}
            raise _first_error(job, list(killed)) from None
        except group.DistError as error:
            raise _lost_contact(error) from None
        finally:
            if threading.current_thread() is threading.main_thread():
                for each, handler in handlers.items():
                    signal.signal(each, handler)
        return torch.load(job / "result", weights_only=False)


def _lost_contact(error: Exception) -> UserError:
    said = str(error).splitlines()[0]
    return UserError(f"A training process has ended or cannot be reached ({said:.160}).", AGAIN)


def _first_error(job: Path, killed: list[int]) -> Exception:
    """Why the processes ended. Once one has, the others fail too, for want of it."""
    errors = sorted(job.glob("error-*"), key=lambda path: path.stat().st_mtime_ns)
    if killed or not errors:
        which = f"Training process {killed[0]}" if killed else "A training process"
        return UserError(f"{which} was killed, perhaps for want of memory.", AGAIN)
    return torch.load(errors[0], weights_only=False)


def _end_with_parent(parent: int) -> None:
    """torchrun stops its processes, unless it is killed itself."""
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def _work(job: Path, device: str) -> None:
    """What each process that torchrun has started does."""
    threading.Thread(target=_end_with_parent, args=[os.getppid()], daemon=True).start()
    is_first_here = os.environ["LOCAL_RANK"] == "0"
    if not is_first_here:  # one progress bar is enough
        sys.stderr = Path(os.devnull).open("w")  # noqa: SIM115
    try:
        group.init_process_group("nccl" if device == "cuda" else "gloo")
        sys.path[:] = torch.load(job / "path")
        result = torch.load(job / "work", weights_only=False)()
        if is_first_here:
            torch.save(result, job / "result")
        group.destroy_process_group()
    except Exception as error:
        if isinstance(error, group.DistError) or "gloo" in str(error):
            error = _lost_contact(error)
        elif not explain(error):
            error = RuntimeError(traceback.format_exc())
        torch.save(error, job / f"error-{os.getpid()}")
        os._exit(1)


if __name__ == "__main__":
    _work(Path(sys.argv[1]), sys.argv[2])
