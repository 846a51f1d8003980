"""Labels that were not drawn at random, which must never make the estimate worse."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from benchmarks.audit.loop import DELAY, LABELS, Sent, Study, error, label_nothing, print_target, run_stream
from benchmarks.tables import geometric_mean, print_header, print_row
from benchmarks.trust.real_streams import RealStream
from driftwatch.arrays import Bools, Floats, Ints

_SLOW = 4 * DELAY  # windows


class Records(NamedTuple):
    """Of a stream's rarest class, which stands for fraud."""

    is_positive: Bools
    scores: Floats
    rng: np.random.Generator

    def highest(self, rows: Ints, part: float) -> Bools:
        return self.scores[rows] > np.quantile(self.scores[rows], 1 - part)

    def drawn(self, rows: Ints, chances: Floats | float) -> Bools:
        return self.rng.random(len(rows)) < chances


Team = Callable[
    [Records, Ints, Ints], list[Sent]
]  # is also given a window's rows, and those that were picked


def _one_class_later(records: Records, rows: Ints, is_positive: bool) -> list[Sent]:
    is_slow = records.is_positive[rows] == is_positive
    return [Sent(rows[~is_slow]), Sent(rows[is_slow], _SLOW)]


WITHOUT_AUDIT: dict[str, Team] = {
    "only negatives settle": lambda records, rows, _: [Sent(rows[~records.is_positive[rows]])],
    "only positives are reported": lambda records, rows, _: [Sent(rows[records.is_positive[rows]])],
    "positives settle later": lambda records, rows, _: _one_class_later(records, rows, True),
    "the highest 5% are blocked, and get none": lambda records, rows, _: [
        Sent(rows[~records.highest(rows, 0.05)])
    ],
    "the highest 1% are blocked": lambda records, rows, _: [Sent(rows[~records.highest(rows, 0.01)])],
    "only the highest 10% are reviewed": lambda records, rows, _: [Sent(rows[records.highest(rows, 0.1)])],
    'the same, wrongly sent with "audit": true': lambda records, rows, _: [
        Sent(rows[records.highest(rows, 0.1)], options={"audit": True})
    ],
    "a random 5%, not marked as such": lambda records, rows, _: [Sent(rows[records.drawn(rows, 0.05)])],
}
WITH_AUDIT: dict[str, Team] = {
    "picks: positives come later": lambda records, _, picked: _one_class_later(records, picked, True),
    "picks: negatives come later": lambda records, _, picked: _one_class_later(records, picked, False),
    "picks: positives never come": lambda records, _, picked: [Sent(picked[~records.is_positive[picked]])],
    "picks: a tenth are skipped at random": lambda records, _, picked: [
        Sent(picked[records.drawn(picked, 0.9)])
    ],
}


def _by_score(records: Records, rows: Ints, picked: Ints) -> list[Sent]:
    weights = 0.05 + np.sqrt(records.scores[rows])
    chances = np.minimum(LABELS * weights / weights.sum(), 1)
    is_drawn = records.drawn(rows, chances)
    return [Sent(rows[is_drawn], options={"probabilities": chances[is_drawn]})]


AT_RANDOM: dict[str, Team] = {
    f"the team's own {LABELS}, uniform": lambda records, rows, _: [
        Sent(records.rng.choice(rows, LABELS, replace=False), options={"audit": True})
    ],
    f"the team's own {LABELS}, weighted by score": _by_score,
    "every record": lambda records, rows, _: [Sent(rows)],
}


def _errors(trials: list[RealStream], team: Team, audit: int) -> float:
    reports = []
    for seed, stream in enumerate(trials):
        k, traffic = int(stream.reference.shares.argmin()), stream.traffic
        records = Records(traffic.labels == k, traffic.posteriors[:, k], np.random.default_rng(seed))
        reports += run_stream(stream, partial(team, records), audit)
    return error(reports)


def partial_labels(study: Study) -> None:
    print_header(
        "The current window's error under each kind of labelling, over that with no labels",
        ["labels", "mean of the streams", "worst stream"],
    )
    streams = list(study.streams())
    alone = [
        error([report for each in trials for report in run_stream(each, label_nothing, 0)])
        for trials in streams
    ]
    worst = 0.0
    for name, team in (WITHOUT_AUDIT | WITH_AUDIT | AT_RANDOM).items():
        audit = LABELS * (name in WITH_AUDIT)
        ratios = [_errors(trials, team, audit) / base for trials, base in zip(streams, alone, strict=True)]
        print_row(
            name, geometric_mean(ratios), f"{max(ratios):.2f} ({streams[int(np.argmax(ratios))][0].name})"
        )
        worst = worst if name in AT_RANDOM else max(worst, *ratios)
    print()
    print_target(
        "Partial labels leave the error at most 1.1 times that with none",
        f"{worst:.2f} at worst",
        worst <= 1.1,
    )
