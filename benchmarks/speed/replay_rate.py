"""CPU seconds of `replay` in whichever driftwatch is on Python's path, less those of a small one.

Both run in this process, after a first that imports everything: start-up varies by as much as a run takes.

python replay_rate.py SMALL_STREAM LARGE_STREAM [OPTION ...]
"""

import os
import sys
import time
from pathlib import Path

from driftwatch.__main__ import run


def _seconds(stream: str, options: tuple[str, ...]) -> float:
    sys.argv[1:], started = ["replay", stream, *options], time.process_time()
    try:
        run()
    except SystemExit as stop:
        assert not stop.code, stop
    return time.process_time() - started


def main(small: str, large: str, *options: str) -> None:
    with Path(os.devnull).open("w") as sys.stdout:
        _, of_small, of_large = [_seconds(stream, options) for stream in (small, small, large)]
    sys.stdout = sys.__stdout__
    print(of_large - of_small)


if __name__ == "__main__":
    main(*sys.argv[1:])
