"""Can the answers be trusted? Error, intervals, alerts, misfit and late labels, on real predictions.

python -m benchmarks.trust --data DIR [--monitors-python PYTHON] [SECTION ...]
"""

from benchmarks.sections import parser_of
from benchmarks.trust import alerts, check, cycle, fit, natural, rivals, rollout, sanity, shift, streams
from benchmarks.trust.setup import Study
from driftwatch.quantifiers.blas import pin_blas_to_one_thread

SECTIONS = {
    "error": shift.error,
    "intervals": shift.intervals,
    "misfit": shift.misfit,
    "accuracy": shift.accuracy,
    "quiet": alerts.false_alarms,
    "rates": alerts.rates,
    "prompt": alerts.promptness,
    "adwin": rivals.adwin,
    "monitors": rivals.drift_monitors,
    "streams": natural.real_streams,
    "undated": natural.undated,
    "cycle": cycle.fraud_cycle,
    "rollout": rollout.rollout,
    "storm": natural.storm,
    "fit": fit.constants,
    "harm": streams.harm_of_late_labels,
    "check": check.verdicts,
    "sanity": sanity.refusals,
}


def main() -> None:
    parser = parser_of(__doc__, SECTIONS)
    parser.add_argument("--trials", type=int, default=40, help="References for each pool.")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    pin_blas_to_one_thread()
    study = Study(options.data, options.trials, options.seed, options.monitors_python)
    for name in options.sections or SECTIONS:
        SECTIONS[name](study)


if __name__ == "__main__":
    main()
