"""Each documented limit just under and just over, and the daemon with very many files, records or segments.

python -m benchmarks.limits [SECTION ...]
"""

import os
import tempfile
from pathlib import Path

from benchmarks.limits import inputs, scale
from benchmarks.sections import parser_of

SECTIONS = {"inputs": inputs.main, "files": scale.many_files, "checkpoints": scale.checkpoints}


def main() -> None:
    parser = parser_of(__doc__, SECTIONS, monitors=False)
    parser.add_argument("--only", default="", help="Only the rows whose names match this pattern.")
    options = parser.parse_args()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    for name in options.sections or SECTIONS:
        with tempfile.TemporaryDirectory() as folder:
            SECTIONS[name](Path(folder), options.only)


if __name__ == "__main__":
    main()
