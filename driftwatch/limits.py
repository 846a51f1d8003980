"""Every limit on input. docs/formats.md states them for users."""

MIB = 2**20

CHUNK_BYTES = MIB  # what a source aims to deliver at once
LINE_BYTES = 16 * MIB
BODY_BYTES = 16 * MIB  # after decompression
CONFIG_BYTES = 4 * MIB
CONFIG_VALUES = 200_000  # after YAML aliases are expanded
RECORDS_IN_MESSAGE = 500_000
CLASSES = 1000
SEGMENTS = 10_000
VERSIONS = 20  # that have a reference
NAME_LENGTH = 256  # of a class, segment, version or model
WINDOW_RECORDS = 1_000_000
SCORES_IN_MEMORY = 20_000_000  # records times classes: in a window, in a message, in all open time windows
REFERENCE_VALUES = 10_000_000  # by default. Fitting takes about 75 bytes for each
AUDIT = 10_000  # picks of one window


def window_records(classes: int) -> int:
    return min(WINDOW_RECORDS, SCORES_IN_MEMORY // classes)
