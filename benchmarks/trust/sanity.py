"""Does the sanity check refuse what is misread, and nothing else?"""

from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from benchmarks.pools import Pool, draw_window, load_pool, pool_names, split_reference
from benchmarks.tables import print_header, print_row
from benchmarks.trust.setup import Study
from driftwatch.arrays import Floats
from driftwatch.formats.sanity.first_records import FirstRecords
from driftwatch.posteriors.sanity import misreading

MISREADINGS: dict[str, Callable[[Floats], Floats]] = {
    "reversed": lambda posteriors: posteriors[:, ::-1],
    "sorted": lambda posteriors: np.sort(posteriors, axis=1),
}
_FIRST = 4000


def refuses_reference(pool: Pool) -> bool:
    return misreading(pool.posteriors.T, pool.labels, list(pool.classes)) is not None


def refuses_stream(reference: Pool, stream: Pool, labelled: bool) -> bool:
    """Fed in batches of 50, so that it is judged at every size."""
    check = FirstRecords(reference.posteriors.T, reference.labels, list(reference.classes))
    batches = (slice(first, first + 50) for first in range(0, min(_FIRST, len(stream.labels)), 50))
    return any(
        check.check(stream.posteriors[rows].T, stream.labels[rows] if labelled else None) for rows in batches
    )


def _models(data: Path, rng: np.random.Generator) -> Iterator[tuple[Pool, Pool]]:
    """Each reference, with the rest of its pool or with its stream."""
    for name in pool_names(data):
        yield split_reference(load_pool(data, name), rng)
    for path in sorted((data / "streams").glob("*.reference.parquet")):
        name = path.name.removesuffix(".reference.parquet")
        yield _read(path, name), _read(path.with_name(f"{name}.stream.parquet"), name)


def _read(path: Path, name: str) -> Pool:
    table = pq.read_table(path)
    classes = tuple(column[2:] for column in table.column_names if column.startswith("p_"))
    posteriors = np.column_stack([table[f"p_{each}"].to_numpy() for each in classes]).astype(np.float64)
    labels = np.array([classes.index(str(label)) for label in table["label"].to_pylist()])
    return Pool(name, classes, posteriors / posteriors.sum(axis=1, keepdims=True), labels)


def _shifts(n_classes: int, trials: int, rng: np.random.Generator) -> Iterator[Floats]:
    """Mild to total: a quarter of them are one class alone."""
    for trial in range(trials):
        alone = np.eye(n_classes)[trial // 4 % n_classes]
        yield rng.dirichlet(np.full(n_classes, (3.0, 1.0, 0.1)[trial % 4])) if trial % 4 < 3 else alone


def _with_every_class(pool: Pool, whole: Pool, rng: np.random.Generator) -> Pool:
    """Five more rows of each class, as a reference needs."""
    rows = np.concatenate(
        [rng.choice(np.flatnonzero(whole.labels == k), 5) for k in range(len(pool.classes))]
    )
    posteriors = np.vstack([pool.posteriors, whole.posteriors[rows]])
    return Pool(pool.name, pool.classes, posteriors, np.concatenate([pool.labels, whole.labels[rows]]))


def refusals(study: Study) -> None:
    rng = np.random.default_rng(study.seed)
    wrongly = ["Shifted references", "Shifted streams", "Streams in their own order"]
    rightly = [f"{kind}: reference, stream, labelled stream" for kind in MISREADINGS]
    print_header("Refused by the sanity check", ["Model", *wrongly, *rightly])
    totals: Counter[str] = Counter()
    for reference, rest in _models(study.data, rng):
        references, streams = [refuses_reference(reference), refuses_reference(rest)], []
        for trial, shares in enumerate(_shifts(len(reference.classes), study.trials, rng)):
            drawn = draw_window(reference, shares, (100, 600, 5000)[trial % 3], rng)
            drawn = _with_every_class(drawn, reference, rng)
            references.append(refuses_reference(drawn))
            shifted = draw_window(rest, shares, _FIRST, rng)
            streams += [refuses_stream(reference, shifted, labelled) for labelled in (False, True)]
            streams.append(refuses_stream(drawn, rest, labelled=False))
        starts = np.linspace(0, len(rest.labels) - 100, study.trials).astype(int)
        natural = [
            refuses_stream(reference, rest.take(np.arange(start, len(rest.labels))[:_FIRST]), labelled)
            for start in starts
            for labelled in (False, True)
        ]
        caught = []
        for misread in MISREADINGS.values():
            wrong, stream = (
                Pool(each.name, each.classes, misread(each.posteriors), each.labels)
                for each in (reference, rest)
            )
            found = [
                refuses_reference(wrong),
                *(refuses_stream(reference, stream, each) for each in (False, True)),
            ]
            caught.append(", ".join("yes" if each else "no" for each in found))
        counts = [references, streams, natural]
        totals.update(refused=sum(map(sum, counts)), tried=sum(map(len, counts)))
        print_row(reference.name, *(f"{sum(each)} of {len(each)}" for each in counts), *caught)
    print(f"\nWrongly refused: {totals['refused']} of {totals['tried']:,}")
