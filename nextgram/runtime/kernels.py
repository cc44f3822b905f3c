"""Kernels: plain loops over arrays, which Numba compiles once there is enough work to repay it.

Loading Numba takes half a second, and one sentence takes Python a millisecond. So a kernel is an
ordinary function that runs either way, with the same result. It keeps to what Numba supports, calls
other kernels by their bare names, and uses no negative index.
"""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np

PATIENCE = 0.4  # seconds that kernels may take in Python, all together

_spent = 0.0
_lock = threading.Lock()


def scratch(rows: int, columns: int) -> Any:
    """A small table of integers for a kernel to work in, with any content until it is written."""
    return [[0] * columns for _ in range(rows)]


def prefetch(array: Any, index: int) -> None:
    """Have the processor start to fetch an entry from memory. It changes no result."""


def repays_compiling(seconds: float) -> bool:
    """Whether to compile for work that would take Python about so long."""
    global _spent
    _spent += seconds
    return _spent > PATIENCE


def _for_python(value: Any) -> Any:
    """Python reads a memoryview three times as fast as an array, and gets plain numbers from it."""
    if isinstance(value, tuple):
        return type(value)(*map(_for_python, value))
    return value.data if isinstance(value, np.ndarray) else value


def call(kernel: Callable[..., Any], *arguments: Any, fast: bool) -> Any:
    """Run a kernel, compiled if `fast`. Compiled code lets other threads run meanwhile."""
    return compiled(kernel)(*arguments) if fast else kernel(*map(_for_python, arguments))


def compiled(kernel: Callable[..., Any]) -> Any:
    """The kernel as machine code. The very first use takes seconds, and is kept on disk."""
    with _lock:
        from nextgram.runtime.compiler import compile_kernel

        return compile_kernel(kernel)


def partial(kernel: Callable[..., Any], fixed: Any, *examples: Any) -> Callable[..., Any]:
    """The compiled kernel with a box of `fixed` as its first argument, for calls of microseconds.

    Nothing checks the other arguments: they must have the very types of the `examples`.
    """
    with _lock:
        from nextgram.runtime.compiler import bind

        return bind(kernel, fixed, examples)
