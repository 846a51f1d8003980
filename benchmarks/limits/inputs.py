"""Each limit of docs/formats.md, met exactly and passed by one. An outcome that is not as stated fails."""

import gzip
import json
import re
import subprocess
import tempfile
import time
from collections.abc import Callable
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple

import fastavro
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.limits.made_up import predictions, reference
from benchmarks.peak_memory import peak_megabytes
from benchmarks.speed.setup import DRIFTWATCH
from benchmarks.tables import print_header, print_row
from driftwatch import limits
from driftwatch.limits import MIB
from tests.support.daemon import Daemon

RECORD = b'{"p_0":0.9,"p_1":0.1}'


class Outcome(NamedTuple):
    records: int | None  # in reports of the whole, or accepted; None if all was refused
    megabytes: float
    message: str


def run(*arguments: object, stdin: object = None) -> Outcome:
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        command = list(map(str, [*DRIFTWATCH, *arguments]))
        process, peak = subprocess.Popen(command, stdin=stdin, stdout=out, stderr=err), 0.0
        while process.poll() is None:
            peak = max(peak, peak_megabytes(process.pid))
            time.sleep(0.005)
        out.seek(0), err.seek(0)
        reports = (json.loads(line) for line in out if line.startswith(b"{"))
        records = sum(report["records"] for report in reports if not report["segment"])
        message = err.read().decode()
    assert process.returncode in (0, 2), message
    return Outcome(None if process.returncode else records, peak, message)


def replay(stream: object, reference: Path, *options: object, stdin: object = None) -> Outcome:
    return run("replay", stream, "--reference", reference, "--format", "jsonl", *options, stdin=stdin)


def among_100_records(folder: Path, line: bytes, *options: object) -> Outcome:
    (path := folder / "log.jsonl").write_bytes((RECORD + b"\n") * 50 + line + b"\n" + (RECORD + b"\n") * 50)
    return replay(path, reference(folder), *options)


def post(folder: Path, body: bytes, classes: int = 2) -> Outcome:
    with Daemon("run", "http", "--reference", reference(folder, classes), "--window", 100_000) as daemon:
        _, answer = daemon.post("/v1/predictions", body)
        return Outcome(answer.get("accepted"), peak_megabytes(daemon.process.pid), answer.get("error", ""))


def long_line(folder: Path, over: int) -> Outcome:
    return among_100_records(folder, RECORD.ljust(limits.LINE_BYTES - 1 + over))  # and its newline


def endless_line(folder: Path, over: int) -> Outcome:
    with gzip.open(path := folder / "log.jsonl.gz", "wb", 1) as file:
        file.write((RECORD + b"\n") * 50)
        file.writelines([b"a" * MIB] * (510 + 4 * over))
        file.write(b"\n" + (RECORD + b"\n") * 50)
    return replay(path, reference(folder))


def body(folder: Path, over: int) -> Outcome:
    return post(folder, gzip.compress(((RECORD + b"\n") * 100).ljust(limits.BODY_BYTES + over), 1))


def records_in_post(folder: Path, over: int) -> Outcome:
    return post(folder, b"[%b]" % b",".join([RECORD] * (limits.RECORDS_IN_MESSAGE + over)))


def scores_in_response(folder: Path, over: int) -> Outcome:
    """Each predicted class stands for a row of scores."""
    response = {"predictions": [row % 100 for row in range(limits.SCORES_IN_MEMORY // 100 + over)]}
    (path := folder / "log.jsonl").write_text(json.dumps(response) + "\n" + '{"predictions": [0]}\n')
    return replay(path, reference(folder, 100), "--input-format", "kserve", "--scores", "labels")


def waiting_posts(folder: Path, over: int) -> Outcome:
    """Three of the largest fill the room. Their last bytes are held back, so that all wait together."""
    data = ((RECORD + b"\n") * limits.RECORDS_IN_MESSAGE).rjust(limits.BODY_BYTES - 4096)  # and its overhead
    with Daemon("run", "http", "--reference", reference(folder), "--window", 100_000) as daemon:
        clients = [HTTPConnection(daemon.address) for _ in range(3 + over)]
        for client in clients:
            client.request("POST", "/v1/predictions", data[:-1], {"Content-Length": str(len(data))})
        for client in clients:
            client.send(data[-1:])
        answers = [json.load(client.getresponse()) for client in clients]
        accepted = sum(answer.get("accepted", 0) for answer in answers)
        return Outcome(accepted, peak_megabytes(daemon.process.pid), str(answers))


def nesting(folder: Path, over: int) -> Outcome:
    depth = 1_000_000 if over else 10_000
    return among_100_records(folder, b'%b,"a":%b%b}' % (RECORD[:-1], b"[" * depth, b"]" * depth))


def piped_parquet(folder: Path, over: int) -> Outcome:
    padding = pa.table({"p_0": [0.9], "p_1": [0.1], "image": [bytes(32 * MIB)]})
    with pq.ParquetWriter(path := folder / "big", padding.schema, compression="none") as writer:
        for _ in range(127 + over):
            writer.write_table(padding)
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as pipe:
        return replay("-", reference(folder), stdin=pipe.stdout)


def avro_block(folder: Path, over: int) -> Outcome:
    kinds = {"p_0": "double", "p_1": "double", "image": "bytes"}
    schema = {"type": "record", "name": "r", "fields": [{"name": n, "type": t} for n, t in kinds.items()]}
    record = {"p_0": 0.9, "p_1": 0.1, "image": bytes(MIB - 19 + over)}  # 19 bytes of scores and length
    with (path := folder / "log.avro").open("wb") as file:
        fastavro.writer(file, schema, [record] * 128, "deflate", sync_interval=200 * MIB)
    return replay(path, reference(folder))


def classes(folder: Path, over: int) -> Outcome:
    count = limits.CLASSES + over
    return replay(predictions(folder / "log", 2000, count), reference(folder, count, 9 * count))


def name(folder: Path, over: int) -> Outcome:
    line = b'%b,"region":"%b"}' % (RECORD[:-1], b"a" * (limits.NAME_LENGTH + over))
    return among_100_records(folder, line, "--segment-by", "region")


def segments(folder: Path, over: int) -> Outcome:
    log = predictions(folder / "log", 100_000, 10, region=lambda rows: rows % limits.SEGMENTS)
    options = ["--segment-by", "region", "--max-segments", limits.SEGMENTS + over]
    return replay(log, reference(folder, 10), *options)


def window(folder: Path, over: int) -> Outcome:
    log = predictions(folder / "log", limits.WINDOW_RECORDS, 20, id=lambda rows: rows)
    return replay(log, reference(folder, 20), "--window", limits.WINDOW_RECORDS + over)


def time_window(folder: Path, over: int) -> Outcome:
    log = predictions(
        folder / "log", limits.WINDOW_RECORDS + over, 20, timestamp=lambda rows: 1.7e9 + rows / 1e4
    )
    return replay(log, reference(folder, 20), "--window", "1d")


def reference_of(classes: int, as_text: bool = False) -> Callable[[Path, int], Outcome]:
    def case(folder: Path, over: int) -> Outcome:
        rows = limits.REFERENCE_VALUES // (classes + 1) + over
        path = reference(folder, classes, rows)
        if as_text:
            pd.read_parquet(path).to_json(path, orient="records", lines=True, double_precision=6)
        return replay(predictions(folder / "log", 1000, classes), path)

    return case


def _config(folder: Path, names: str, size: int = 0) -> Outcome:
    text = f"models: {{m: {{reference: {reference(folder)}}}}}\n"
    text += f"sources: {{s: {{url: http, model: [{names}]}}}}\n#"
    (path := folder / "config.yml").write_text(text.ljust(size))
    return run("run", "--config", path, "--dry-run")


def config_bytes(folder: Path, over: int) -> Outcome:
    return _config(folder, "m", limits.CONFIG_BYTES + over)


def config_values(folder: Path, over: int) -> Outcome:
    return _config(folder, ",".join("m" * (limits.CONFIG_VALUES - 10 + 10 * over)))


# Each with the records that are reported at the limit and past it, and what is then said.
CASES = {
    "A line of 16 MiB": (long_line, 101, 100, "too_large"),
    "A line of 512 MiB": (endless_line, 100, None, "16 MiB"),
    "A gzipped post of 16 MiB": (body, 100, None, "16 MiB"),
    "500,000 records in a post": (records_in_post, 500_000, None, "500,000"),
    "20 million scores in a response": (scores_in_response, 200_001, 1, "too_large"),
    "48 MiB of waiting posts": (waiting_posts, 1_500_000, 1_500_000, "retry shortly"),
    "JSON nesting": (nesting, 101, 100, "too_large"),
    "4 GiB of piped Parquet": (piped_parquet, 127, None, "4 GiB"),
    "An Avro block of 128 MiB": (avro_block, 128, None, "128 MiB"),
    "1,000 classes": (classes, 2000, None, "1,000"),
    "A name of 256 characters": (name, 101, 100, "too_large"),
    "10,000 segments": (segments, 100_000, None, "10000"),
    "A window of 20 million scores": (window, 1_000_000, None, "1,000,000"),
    "A time window of 20 million scores": (time_window, 1_000_000, 1_000_001, ""),
    "The largest reference of 2 classes": (reference_of(2), 1000, None, "random sample"),
    "The same as JSON Lines": (reference_of(2, as_text=True), 1000, None, "random sample"),
    "The largest reference of 100 classes": (reference_of(100), 1000, None, "random sample"),
    "A config of 4 MiB": (config_bytes, 0, None, "4 MiB"),
    "A config of 200,000 values": (config_values, 0, None, "200,000"),
}


def main(folder: Path, only: str) -> None:
    print_header("Peak memory, in MB", ["Limit", "At it", "Past it"])
    wrong = {}
    for title, (case, at_limit, past_limit, cause) in CASES.items():
        if re.search(only, title):
            under, over = case(folder, 0), case(folder, 1)
            print_row(title, round(under.megabytes), round(over.megabytes))
            if (under.records, over.records) != (at_limit, past_limit) or cause not in over.message:
                wrong[title] = under, over
    assert not wrong, wrong
