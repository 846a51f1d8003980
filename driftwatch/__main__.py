"""The process: what must be settled before any library loads, and then the command."""

import gc
import os
import sys

from driftwatch.cli import main


def run() -> None:
    # The products are small: a pool of BLAS threads costs more to start and wake than it saves.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    # Arrow's own allocator holds on to memory that it no longer needs.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Once glibc has freed a block this large, it reuses smaller ones instead of mapping new pages for each
    # chunk, which took a fifth of the time to decode it.
    bytes(8 * 2**20)
    gc.set_threshold(20_000)  # reports are many small objects, with no cycles to find
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    sys.exit(main())


if __name__ == "__main__":
    run()
