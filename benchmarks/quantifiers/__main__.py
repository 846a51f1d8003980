"""The quantifiers' speed, error and memory, and how they compare with QuaPy's and mlquantify's.

python -m benchmarks.quantifiers --data DIR [SECTION ...]
"""

import os
import sys

from benchmarks.quantifiers import agreement, errors, memory, speed, warm_start
from benchmarks.quantifiers.setup import OURS
from benchmarks.sections import parser_of

WITHOUT_AVX512 = {"NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR", "OPENBLAS_CORETYPE": "Haswell"}
SECTIONS = {
    "speed": speed.main,
    "errors": errors.main,
    "agreement": agreement.main,
    "warm-start": warm_start.main,
    "memory": memory.main,
}


def main() -> None:
    parser = parser_of(__doc__, SECTIONS, monitors=False)
    parser.add_argument("--pools", nargs="+", metavar="NAME", help="Default: all.")
    parser.add_argument("--methods", nargs="+", choices=OURS, default=list(OURS), metavar="NAME")
    parser.add_argument("--without-avx512", action="store_true", help="As on a processor that lacks it.")
    arguments = parser.parse_args()
    if arguments.without_avx512 and not os.environ.items() >= WITHOUT_AVX512.items():
        os.execve(sys.executable, sys.orig_argv, os.environ | WITHOUT_AVX512)  # they are read on import
    for name in arguments.sections or SECTIONS:
        SECTIONS[name](arguments)


if __name__ == "__main__":
    main()
