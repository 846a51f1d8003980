"""The quantifiers' speed, error and memory, and how they compare with QuaPy's and mlquantify's.

python -m benchmarks.quantifiers --data DIR [SECTION ...]
"""

from benchmarks.quantifiers import agreement, errors, memory, speed, warm_start
from benchmarks.quantifiers.setup import OURS
from benchmarks.sections import parser_of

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
    parser.add_argument("--slow-fits", action="store_true", help="Also fit mlquantify's VS to 100 classes.")
    arguments = parser.parse_args()
    for name in arguments.sections or SECTIONS:
        SECTIONS[name](arguments)


if __name__ == "__main__":
    main()
