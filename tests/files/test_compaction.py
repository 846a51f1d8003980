"""Records that are written again, into other files, count once."""

import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.following import numbered
from tests.support.model import write

KINDS = ["parquet", "jsonl", "csv"]


def lake(follow, folder, kind, parts=4, size=100):
    paths = [write(folder / f"part-{at}.{kind}", numbered(at * size, (at + 1) * size)) for at in range(parts)]
    source = follow(folder / "*")
    source.expect(parts * size)
    return source, paths


def delete(paths):
    for path in paths:
        path.unlink()


def shuffled(rows):
    return random.Random(0).sample(rows, len(rows))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("order", [list, shuffled])
@pytest.mark.parametrize("parts_go", ["before", "after", "while stopped"])
def test_a_partition_is_compacted(follow, tmp_path, kind, order, parts_go):
    source, parts = lake(follow, tmp_path, kind)
    if parts_go == "while stopped":
        source.stop()
    if parts_go != "after":
        delete(parts)
    write(tmp_path / f"compacted.{kind}", order(numbered(0, 400)))
    if parts_go == "while stopped":
        source.start()
    source.expect(400)
    if parts_go == "after":
        delete(parts)
    write(tmp_path / f"part-4.{kind}", numbered(400, 800))
    source.expect(800)
    assert source.status.lag == 0


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("size", [1, 100, 20_000])
def test_unread_records_among_the_copies_are_read(follow, tmp_path, kind, size):
    source, parts = lake(follow, tmp_path, kind, parts=3 if size > 1 else 30, size=size)
    source.stop()
    delete(parts)
    read = len(source.ids)
    rows = numbered(read, read + 1) + numbered(size, read) + numbered(read + 1, read + 3) + numbered(0, size)
    write(tmp_path / f"compacted.{kind}", rows)
    source.start().expect(read + 3)


def test_unread_records_that_are_shuffled_among_the_copies_are_counted_as_lost(follow, tmp_path, caplog):
    source, parts = lake(follow, tmp_path, "parquet")
    source.stop()
    delete(parts)
    write(tmp_path / "compacted.parquet", shuffled(numbered(0, 450)))
    assert (source.start().read_ids(), source.lost) == (list(range(400)), 50)
    assert "mixed with ones that were read before" in caplog.text


def test_an_unread_part_and_its_compacted_copy_come_together(follow, tmp_path):
    source, _ = lake(follow, tmp_path, "parquet")
    source.stop()
    write(tmp_path / "part-4.parquet", numbered(400, 500))
    write(tmp_path / "whole.parquet", shuffled(numbered(0, 500)))
    source.start().expect(500)


@pytest.mark.parametrize("order", [list, shuffled])
def test_compaction_into_several_files_and_then_into_one(follow, tmp_path, order):
    source, parts = lake(follow, tmp_path, "parquet", parts=10)
    rows = order(numbered(0, 1000))
    thirds = [write(tmp_path / f"third-{at}.parquet", rows[at : at + 350]) for at in (0, 350, 700)]
    delete(parts)
    source.expect(1000)
    write(tmp_path / "all.parquet", rows)
    delete(thirds)
    source.expect(1000)


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_is_saved_again_with_more_rows_fewer_or_its_last_ones(follow, tmp_path, kind):
    source, (path,) = lake(follow, tmp_path, kind, parts=1)
    for rows, read in [
        (numbered(0, 150), 150),
        (numbered(0, 20) + numbered(25, 200), 200),
        (numbered(180, 230), 230),
    ]:
        write(tmp_path / f".new.{kind}", rows).rename(path)
        source.expect(read)


def test_the_compactor_may_prefer_other_types_and_another_order_of_columns(follow, tmp_path):
    def table(first, last, text, number, unit):
        ids = range(first, last)
        return {
            "id": pa.array(ids, pa.int32() if unit == "s" else pa.int64()),
            "at": pa.array(ids, pa.timestamp("s")).cast(pa.timestamp(unit)),
            "region": pa.array([f"r{each % 3}" if each % 7 else None for each in ids]).cast(text),
            "proba": pa.array([[each / 256, 0.5] for each in ids], pa.list_(number)),
            "meta": pa.array([{"node": each % 2} for each in ids]),
        }

    for first in (0, 100):
        columns = table(first, first + 100, pa.string(), pa.float32(), "s")
        pq.write_table(pa.table(columns), tmp_path / f"{first}.parquet")
    source = follow(tmp_path / "*")
    source.expect(200)
    columns = table(0, 220, pa.dictionary(pa.int32(), pa.string()), pa.float64(), "ns")
    pq.write_table(pa.table(dict(reversed(columns.items()))), tmp_path / "all.parquet", compression="zstd")
    source.expect(220)


@pytest.mark.parametrize(("values", "size"), [(2, 1), (2, 1000), (100, 1), (100, 6), (100, 50), (5000, 50)])
def test_records_that_repeat_by_chance_are_no_copies(follow, tmp_path, values, size):
    """Rounded scores with no id or time, in files that are deleted as new ones come."""
    rng, source, old = random.Random(size), follow(tmp_path / "*"), []
    for hour in range(5):
        source.stop()
        new = [tmp_path / f"{hour}-{worker}.jsonl" for worker in range(20)]
        for path in new:
            write(path, [{"id": rng.randrange(values)} for _ in range(size)])
        delete(old)
        old = new
        assert len(source.start().read_ids()) == (hour + 1) * 20 * size
