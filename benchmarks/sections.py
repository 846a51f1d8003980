"""The command line of a benchmark that has several sections."""

from argparse import ArgumentParser
from collections.abc import Iterable
from pathlib import Path


def parser_of(description: str | None, sections: Iterable[str], monitors: bool = True) -> ArgumentParser:
    parser = ArgumentParser(description=description)
    parser.add_argument(
        "sections", nargs="*", metavar="SECTION", help=f"Of {', '.join(sections)}. Default: all."
    )
    parser.add_argument(
        "--data",
        type=Path,
        default=Path(__file__).parents[1] / ".tools" / "benchmark-data",
        help="A folder with pools/ and streams/. Default: what `make benchmark-data` builds.",
    )
    if monitors:
        parser.add_argument("--monitors-python", type=Path, help="A Python that has Evidently and NannyML.")
    return parser
