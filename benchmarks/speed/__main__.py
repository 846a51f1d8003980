"""Speed and memory through each interface, beside a peer in the same run. Needs the tests' servers.

python -m benchmarks.speed --data DIR [--monitors-python PYTHON] [SECTION ...]
"""

import os
import tempfile
from pathlib import Path

import pytest

from benchmarks.pools import names_near
from benchmarks.sections import parser_of
from benchmarks.speed import audit, daemon, expected, lakes, release, replay
from benchmarks.speed.setup import Race
from driftwatch.quantifiers.blas import pin_blas_to_one_thread

SECTIONS = {
    "formats": replay.formats,
    "features": replay.features,
    "expected": expected.cycle_and_versions,
    "audit": audit.audit_costs,
    "release": release.against_release,
    "release-replay": release.replay_against_release,
    "release-sources": release.sources_against_release,
    "start": replay.start_up,
    "scaling": replay.scaling,
    "files": daemon.files,
    "http": daemon.http,
    "redis": daemon.redis,
    "kafka": daemon.kafka,
    "kafka-backlog": daemon.kafka_backlog,
    "avro": lakes.avro,
    "lake": lakes.lake,
    "scrapes": daemon.scrapes,
    "endurance": daemon.endurance,
    "idle": daemon.idle,
}


def main() -> None:
    parser = parser_of(__doc__, SECTIONS)
    parser.add_argument(
        "--pools", help="The first serves every section. Default: those nearest 2, 3, 10 and 26 classes."
    )
    parser.add_argument("--release", default="d6bcfd9", help="The commit to race against. Default: 0.1.0.")
    options = parser.parse_args()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # for the peers too
    pin_blas_to_one_thread()
    pools = options.pools.split(",") if options.pools else names_near(options.data, 2, 3, 10, 26)
    with tempfile.TemporaryDirectory() as folder:
        race = Race(options.data, pools, Path(folder), options.monitors_python, options.release)
        for name in options.sections or SECTIONS:
            try:
                SECTIONS[name](race)
            except pytest.skip.Exception as missing_server:
                print(f"\nSkipped {name}: {missing_server}")


if __name__ == "__main__":
    main()
