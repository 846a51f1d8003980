"""What `check` says of honest references and of spoilt ones, alone and beside real traffic."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
from sklearn.datasets import load_digits, make_classification
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from benchmarks.pools import Pool, split_reference
from benchmarks.tables import print_header, print_row
from benchmarks.trust.setup import Study
from driftwatch import check
from driftwatch.errors import InputError

_MOST_CLASSES = 30  # every quantifier is fitted for each verdict, which is slow beyond this


def _verdicts(kind: str, reference: Pool, traffic: Pool) -> list[str]:
    try:
        found = [
            check(reference.posteriors, reference.labels, traffic=each) for each in (None, traffic.posteriors)
        ]
    except InputError:  # too few rows of a class
        return ["no", "no"]
    if kind == "Held out" or "yes" in (each["verdict"] for each in found):
        reasons = dict.fromkeys(reason.split(":")[0] for each in found for reason in each["reasons"])
        print_row(kind, reference.name, *(each["verdict"] for each in found), "; ".join(reasons))
    return [each["verdict"] for each in found]


def _from_pool(pool: Pool, rng: np.random.Generator) -> Iterator[tuple[str, Pool, Pool]]:
    held_out, traffic = split_reference(pool, rng, len(pool.labels))
    rarest, rows = int(pool.shares.argmin()), np.arange(len(held_out.labels))
    doubt = 1 - held_out.posteriors.max(axis=1)
    reviewed = held_out.posteriors[:, rarest] if len(pool.classes) == 2 else doubt
    yield "Held out", held_out, traffic
    yield "100 rows", held_out.take(rows[:100]), traffic
    yield "Reviewed: the top 30%", held_out.take(rows[reviewed > np.quantile(reviewed, 0.7)]), traffic
    yield (
        "Other classes cut to a fifth",
        held_out.take(rows[(held_out.labels == rarest) | (rows % 5 == 0)]),
        traffic,
    )


def _trained(seed: int) -> Iterator[tuple[str, Pool, Pool]]:
    sets = {
        "digits": load_digits(return_X_y=True),
        "made up, even": make_classification(8000, n_informative=6, flip_y=0.1, random_state=seed),
        "made up, rare": make_classification(20_000, n_informative=6, weights=[0.96], random_state=seed),
    }
    models = {
        "forest": RandomForestClassifier(50, random_state=seed),
        "boosting": HistGradientBoostingClassifier(random_state=seed),
        "linear": LogisticRegression(max_iter=300),
    }
    for data, (features, labels) in sets.items():
        for name, model in models.items():
            posteriors = model.fit(features[::2], labels[::2]).predict_proba(features)
            pool, rows = (
                Pool(data, tuple(map(str, model.classes_)), posteriors, labels),
                np.arange(len(labels)),
            )
            yield f"Training rows, {name}", pool.take(rows[::2]), pool.take(rows[1::2])


def verdicts(study: Study) -> None:
    rng = np.random.default_rng(study.seed)
    pools = [pool for pool in study.pools() if len(pool.classes) <= _MOST_CLASSES]
    print_header(
        "Honest references, and spoilt ones that pass", ["reference", "data", "alone", "with traffic", "why"]
    )
    by_kind = defaultdict(list)
    for kind, *rows in [*(case for pool in pools for case in _from_pool(pool, rng)), *_trained(study.seed)]:
        by_kind[kind].append(_verdicts(kind, *rows))
    print_header("Verdicts: yes / limits / no", ["reference", "alone", "with traffic"])
    for kind, pairs in by_kind.items():
        counts = map(Counter, zip(*pairs, strict=True))
        print_row(kind, *(f"{each['yes']} / {each['limits']} / {each['no']}" for each in counts))
