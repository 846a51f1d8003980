"""Keep BLAS on one thread: these products are small, and waking a pool costs more than they do."""

import threading
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401  (loads scipy's own BLAS, so that the search below finds it)
from threadpoolctl import ThreadpoolController

from driftwatch.arrays import Floats

_FEW_VALUES, _FEW_COLUMNS = 20_000, 20


@cache
def _libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


def pin_blas_to_one_thread() -> None:
    """For the rest of the process."""
    for library in _libraries():
        library.set_num_threads(1)


def is_too_small_for_threads(table: Floats) -> bool:
    """Whether BLAS would start none for a product of its rows or columns. Pinning then only costs time."""
    return table.size <= _FEW_VALUES and table.shape[1] <= _FEW_COLUMNS


class _OneBlasThread:
    """Pins BLAS while any thread is inside the block, then restores the caller's setting."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._depth = 0
        self._restore: list[tuple[Any, int]] = []

    def __enter__(self) -> None:
        with self._lock:
            self._depth += 1
            for library in _libraries():
                threads = library.get_num_threads()
                if threads != 1:
                    self._restore.append((library, threads))
                    library.set_num_threads(1)

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._depth -= 1
            while self._restore and not self._depth:
                library, threads = self._restore.pop()
                library.set_num_threads(threads)


one_blas_thread = _OneBlasThread()
