"""What a few labels a window buy, beside the mean score and ppi-python, and whether other labels do harm.

python -m benchmarks.audit --data DIR [--ppi-python PYTHON] [SECTION ...]
"""

from pathlib import Path

from benchmarks.audit import partial, planted, streams
from benchmarks.audit.loop import Study
from benchmarks.sections import parser_of
from driftwatch.quantifiers.blas import pin_blas_to_one_thread

SECTIONS = {
    "streams": streams.real_streams,
    "budgets": streams.budgets,
    "rare": planted.rare_class,
    "hidden": planted.hidden_shift,
    "quiet": planted.false_alarms,
    "blunting": planted.quiet_spell,
    "partial": partial.partial_labels,
}


def main() -> None:
    parser = parser_of(__doc__, SECTIONS, monitors=False)
    parser.add_argument("--trials", type=int, default=5, help="Runs over each stream, or pool.")
    parser.add_argument("--ppi-python", type=Path, help="A Python that has ppi-python.")
    options = parser.parse_args()
    pin_blas_to_one_thread()
    study = Study(options.data, options.trials, options.ppi_python)
    for name in options.sections or SECTIONS:
        SECTIONS[name](study)


if __name__ == "__main__":
    main()
