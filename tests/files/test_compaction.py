"""Records that are written again, into other files, count once."""

import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from driftwatch.sources.files import recognition
from tests.support.following import numbered
from tests.support.model import append, write
from tests.support.servers import wait_for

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


@pytest.mark.parametrize("style", [{}, {"indent": 2}])
def test_an_array_is_dumped_again_with_more_records_or_its_last_ones(follow, tmp_path, style):
    source = follow(path := tmp_path / "predictions.json")
    for first, last in [(0, 100), (0, 150), (120, 200)]:
        path.write_text(json.dumps(numbered(first, last), **style))
        wait_for(lambda last=last: len(source.ids) >= last)
        source.expect(last)


def test_the_compactor_may_space_json_in_its_own_way(follow, tmp_path):
    source, _ = lake(follow, tmp_path, "jsonl")
    lines = [json.dumps(row, separators=(",", ":")) + "\n" for row in numbered(0, 420)]
    (tmp_path / "all.jsonl").write_text("".join(lines))
    source.expect(420)


@pytest.mark.parametrize("kind", ["jsonl", "csv"])
@pytest.mark.parametrize(("order", "rows"), [(list, 420), (shuffled, 400)])
def test_text_is_compacted_into_parquet(follow, tmp_path, kind, order, rows):
    source, parts = lake(follow, tmp_path, kind)
    schema = pa.schema({"id": pa.int32(), "score": pa.float32()})
    pq.write_table(pa.Table.from_pylist(order(numbered(0, rows)), schema), tmp_path / "all.parquet")
    source.look_again()
    delete(parts)
    source.expect(rows)


def test_a_table_of_equal_scores_counts_if_the_text_stays(follow, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(recognition, "PATIENCE_SECONDS", 0.1)
    source, _ = lake(follow, tmp_path, "jsonl")
    write(tmp_path / "again.parquet", [row | {"id": row["id"] + 400} for row in numbered(0, 400)])
    source.expect(800)
    assert "may hold records that were read before" in caplog.text


def test_an_older_copy_is_restored_and_then_written_to(follow, tmp_path):
    source, (log,) = lake(follow, tmp_path, "jsonl", parts=1, size=1000)
    write(tmp_path / ".backup", numbered(0, 500)).rename(log)
    source.expect(1000)
    append(log, numbered(1000, 1200))
    source.expect(1200)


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
