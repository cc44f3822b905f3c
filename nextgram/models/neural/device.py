"""Where a network runs, with how many threads, and in which precision."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import torch
from torch import Tensor, nn
from torch.nn import functional

from nextgram.models.neural.params import TrainParams
from nextgram.runtime.errors import UserError

WORTH_ONEDNN = 100_000  # multiplications, from which a call to it pays


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """The last bits of torch's sums follow its number of threads."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def require_device(params: TrainParams) -> torch.device:
    """The device to train on, if it exists."""
    present = {"cpu": lambda: True, "cuda": torch.cuda.is_available, "mps": torch.mps.is_available}
    if not present[params.device]():
        raise UserError(
            f"train.device is {params.device}, but torch {torch.__version__} finds no such device.",
            "Set it to cpu, or install a torch that was built for your accelerator.",
        )
    try:  # a card is available even if this build of torch has no kernels for it
        (torch.ones(1, device=params.device) + 1).item()
    except RuntimeError as error:
        raise UserError(
            f"train.device is {params.device}, but torch {torch.__version__} cannot run on it "
            f"({str(error).splitlines()[0]}).",
            "Set it to cpu, or install a torch that was built for this card.",
        ) from None
    return torch.device(params.device)


@contextmanager
def repeatable(threads: int, device: str) -> Iterator[None]:
    """Make torch repeat itself bit for bit, and leave its settings and its seed as they were."""
    was_deterministic = torch.are_deterministic_algorithms_enabled()
    only_warned = torch.is_deterministic_algorithms_warn_only_enabled()
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # CUDA repeats itself only so
    torch.use_deterministic_algorithms(True, warn_only=device != "cpu")
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    try:
        with torch_threads(threads), torch.random.fork_rng([]), torch.enable_grad():
            yield
    finally:
        torch.use_deterministic_algorithms(was_deterministic, warn_only=only_warned)


def has_bfloat16(device: torch.device) -> bool:
    """Whether torch will use instructions for bfloat16. Without them it is far slower, or fails."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    features = torch.cpu.get_capabilities()
    in_processor = features.get("avx512_bf16") or features.get("amx_bf16")
    if device.type != "cpu" or not in_processor or not torch.backends.mkldnn.is_available():
        return False
    return bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())  # which heeds ONEDNN_MAX_CPU_ISA


def mixed_precision(device: torch.device, wanted: bool) -> AbstractContextManager[object]:
    """Inside it, matrix products take 16-bit numbers."""
    return torch.autocast(device.type, torch.bfloat16) if wanted else nullcontext()


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`x @ weight.T + bias`. Outside training it takes oneDNN, which on AMD is twice as fast."""
    products = x.numel() * len(weight)
    suits = x.is_cpu and x.dtype == torch.float32 and products >= WORTH_ONEDNN
    if torch.is_grad_enabled() or not suits or not torch.backends.mkldnn.is_available():
        return functional.linear(x, weight, bias)
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


class Linear(nn.Linear):
    """torch's layer, by way of `linear`."""

    def forward(self, input: Tensor) -> Tensor:
        """`[..., in_features]` to `[..., out_features]`."""
        return linear(input, self.weight, self.bias)


@contextmanager
def scoring(network: nn.Module, params: TrainParams) -> Iterator[None]:
    """For a while, a network is on the GPU that it was trained for, if this machine has one."""
    network.to("cuda" if params.device == "cuda" and torch.cuda.is_available() else "cpu")
    try:
        with torch_threads(params.threads):
            yield
    finally:
        network.cpu()
