"""Folders, globs, several files and S3 give the reports of one clean file."""

import gzip
import io
import zlib
from datetime import UTC, datetime
from threading import Event, Thread

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from fastavro import _write_py

from driftwatch.sources.files.bucket import Bucket
from driftwatch.sources.files.follower import FileSource
from tests.support.daemon import Daemon
from tests.support.following import ids_in, numbered
from tests.support.model import LAST_YEAR, STORM, csv_text, jsonl, records, reference_rows, write
from tests.support.s3_server import S3Server
from tests.support.servers import wait_for

ROWS = [
    row | {"region": "eu" if number < 600 else "us east"}
    for number, row in enumerate(records(STORM, 1200, start=LAST_YEAR))
]
BY_REGION = ["--window", 300, "--segment-by", "region"]
TIME = {"name": "timestamp", "type": {"type": "long", "logicalType": "timestamp-millis"}}
SCHEMA = {
    "type": "record",
    "name": "Prediction",
    "fields": [TIME, *({"name": name, "type": ["null", "double"]} for name in ("p_ok", "p_late", "p_lost"))],
}


def avro(rows, codec="deflate"):
    dated = [row | {"timestamp": datetime.fromtimestamp(row["timestamp"], UTC)} for row in rows]
    _write_py.writer(file := io.BytesIO(), SCHEMA, dated, codec, sync_interval=2000)
    return file.getvalue()


def parquet(rows):
    pq.write_table(pa.Table.from_pylist(rows), file := io.BytesIO(), compression="zstd")
    return file.getvalue()


def zstandard(data):
    return pa.compress(data, "zstd", asbytes=True)


def part(number):
    return [{key: row[key] for key in row if key != "region"} for row in ROWS[200 * number :][:200]]


FILES = {
    "region=eu/hour=9/part-0.parquet": parquet(part(0)),
    "region=eu/hour=10/part-2.jsonl.zst": zstandard(jsonl(part(1))),
    "region=eu/hour=10/part-10.avro": avro(part(2)),
    "region=us%20east/hour=1/a.csv": csv_text(part(3)).strip().encode(),
    "region=us%20east/hour=1/b.csv.gz": gzip.compress(csv_text(part(4), ";").encode()),
    "region=us%20east/hour=2/no-suffix": jsonl(part(5)),
    "region=eu/hour=9/.part-0.parquet.crc": b"crc\0\1",
    "_temporary/0/part-0.parquet": parquet(part(0)),
    "_SUCCESS": b"",
}


@pytest.fixture
def lake(tmp_path):
    for name, data in FILES.items():
        (path := tmp_path / "lake" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    return tmp_path / "lake"


@pytest.fixture
def clean(replay, tmp_path):
    return lambda *options, rows=ROWS: replay(write(tmp_path / "clean.jsonl", rows), *options).reports


@pytest.fixture(scope="module")
def s3():
    with S3Server() as server:
        yield server


@pytest.mark.parametrize(
    "places", [[""], ["**/*"], ["region=*"], ["region=eu", "region=us*/*/*", "*/hour=9"]]
)
def test_a_partitioned_lake(replay, lake, clean, places):
    assert replay([lake / each for each in places], *BY_REGION).reports == clean(*BY_REGION)


def test_with_time_windows_files_may_be_given_in_any_order(replay, lake, clean):
    places = sorted(lake.glob("region=*/*"), reverse=True)
    assert replay(places, "--window", "5m").reports == clean("--window", "5m")


def test_a_partition_may_name_the_model(replay, tmp_path, clean):
    for model, rows in {"a": ROWS[:500], "b": ROWS[500:]}.items():
        (folder := tmp_path / "lake" / f"model={model}").mkdir(parents=True)
        write(folder / "part.parquet", rows)
    assert replay(tmp_path / "lake", "--model", "b").reports == clean("--model", "b", rows=ROWS[500:])


def test_a_damaged_file_costs_only_itself_and_fails_the_command(replay, lake):
    (lake / "region=eu/hour=9/part-0.parquet").write_bytes(parquet(part(0))[:-100])
    code, out, err = replay(lake, "--window", 100)
    assert (code, len(out.splitlines())) == (2, 10)
    assert "part-0.parquet: the Parquet data is cut short" in err


def test_places_that_are_refused(replay, lake):
    assert "no such file" in replay(lake / "*.orc").refusal
    assert "gs:// is not read" in replay("gs://bucket/key").refusal
    (lake / "_delta_log").mkdir()
    (lake / "_delta_log" / "0.json").write_text("{}")
    assert "Delta tables are not read" in replay(lake).refusal


@pytest.mark.parametrize("codec", ["null", "deflate", "bzip2", "xz", "snappy", "zstandard"])
def test_avro_files(replay, tmp_path, clean, codec, monkeypatch):
    def write_block(encoder, block, _):  # fastavro has these two codecs only with further packages
        data = pa.compress(block, codec.replace("zstandard", "zstd"), asbytes=True)
        encoder.write_bytes(data + zlib.crc32(block).to_bytes(4) * (codec == "snappy"))

    if codec in ("snappy", "zstandard"):
        monkeypatch.setitem(_write_py.BLOCK_WRITERS, codec, write_block)
    (path := tmp_path / "rows.avro").write_bytes(avro(ROWS, codec))
    assert replay(path).reports == clean()
    path.write_bytes(path.read_bytes()[:-50])
    code, out, err = replay(path)
    assert (code, len(out.splitlines())) == (2, 2)
    assert "the Avro data is cut short" in err


def test_replay_with_stream_and_reference_in_s3(s3, replay, clean):
    for name, data in FILES.items():
        s3.put(f"replayed/{name}", data)
    s3.put("replayed-too/part.jsonl", jsonl(ROWS))
    s3.put("reference/0.parquet", parquet(reference_rows()[:1000]))
    s3.put("reference/1.jsonl.gz", gzip.compress(jsonl(reference_rows()[1000:])))
    for url in ("s3://lake/replayed", "s3://lake/replayed/", "s3://lake/replayed/region=*/**/*"):
        assert replay(url, *BY_REGION, reference="s3://lake/reference").reports == clean(*BY_REGION)
    assert replay("s3://lake/replayed-too/part.jsonl").reports == clean()
    for url in ("s3://lake/nothing", "s3://no-bucket/x"):
        assert "no such file" in replay(url).refusal


def test_run_follows_a_bucket_and_counts_nothing_twice(s3, reference):
    for name in list(FILES)[:4]:
        s3.put(f"followed/{name}", FILES[name])
    with Daemon("run", "s3://lake/followed", "--reference", reference, *BY_REGION) as daemon:
        daemon.wait_for_metric("records_total", 800, timeout=60)
        assert daemon.stop() == 0
        # The server is there, but refuses. That is no sign that the objects have gone.
        environment = daemon.options["env"]
        daemon.options["env"] = environment | {"AWS_SECRET_ACCESS_KEY": "wrong"}
        daemon.start()
        wait_for(lambda: "check the AWS credentials" in daemon.log)
        assert daemon.metrics()("source_up") == 0
        assert daemon.stop() == 0
        for name in list(FILES)[4:]:
            s3.put(f"followed/{name}", FILES[name])
        s3.put("followed/region=eu/hour=9/compacted.parquet", parquet(part(0)))
        s3.client.delete_file("lake/followed/region=eu/hour=9/part-0.parquet")
        daemon.options["env"] = environment
        daemon.start().wait_for_metric("source_lag_records", 0, timeout=60)
        daemon.wait_for_metric("records_total", 400)
        wait_for(lambda: len(daemon.reports("segment=us%20east")) == 2)


def test_an_object_that_is_written_again_longer_adds_only_its_new_records(s3, monkeypatch):
    monkeypatch.setattr(Bucket, "poll_seconds", 0.05)
    url, ids, stop = s3.put("growing.jsonl", jsonl(numbered(0, 100))), [], Event()
    source = FileSource(Bucket(url), {}, lambda _: True)

    def take(item):
        ids.extend(ids_in(getattr(item, "chunk", None)))

    (thread := Thread(target=source.read, args=[take, stop])).start()
    try:
        wait_for(lambda: len(ids) == 100)
        s3.put("growing.jsonl", jsonl(numbered(0, 150)))
        wait_for(lambda: 149 in ids)
    finally:
        stop.set()
        thread.join()
    assert ids == list(range(150))


@pytest.mark.parametrize(("name", "blank"), [("a.parquet", None), ("a.csv", ""), ("a.jsonl", None)])
def test_a_folder_fills_in_a_field_that_is_blank(replay, tmp_path, name, blank):
    (folder := tmp_path / "lake/region=eu").mkdir(parents=True)
    write(folder / name, [row | {"region": blank} if row["region"] == "eu" else row for row in ROWS])
    clean = write(tmp_path / "clean.jsonl", ROWS)
    assert replay(tmp_path / "lake", *BY_REGION).reports == replay(clean, *BY_REGION).reports
