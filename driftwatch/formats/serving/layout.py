"""What a server's responses have proved about how it writes them. It is saved with the daemon's position.

A flat list of numbers is one row if it has a number for each class. With two classes it may instead be one
score for each of two rows, and nothing in that response tells which. So its format's rule decides, until a
list of another length proves that the server gives one score for each row. Sums never decide: they only
refuse a reading that they contradict.
"""

from typing import Any

from msgspec import Struct

from driftwatch.config.model import ModelConfig
from driftwatch.formats.chunks import Fault

# Two unrelated scores sum to 1 at most half the time, so this many pairs do so once in a million.
_PAIRS_AS_PROOF = 20
_PAIR_TOLERANCE = 0.025  # a little more than the check of scores allows, so that it is never stricter
_TWO_ROWS = Fault(
    "not_probabilities",
    "its two numbers are read as one row, but do not sum to 1; if they are two rows, pass --scores-per-row 1",
)
_ONE_ROW = Fault(
    "not_probabilities",
    "its two numbers are read as two rows, but such pairs keep summing to 1; "
    "if they are one row, pass --scores-per-row 2",
)


class Contradiction(ValueError):
    """The numbers of a response contradict the way that it is read."""

    def __init__(self, fault: Fault) -> None:
        self.fault = fault


class Layout(Struct):
    one_score_a_row: bool = False
    summing_pairs: list[float] = []  # the first of each distinct pair that summed to 1, since any did not
    class_order: list[Any] = []  # as last named beside a batch of rows

    @property
    def conclusions(self) -> object:
        """If this changes, responses that were just read may read otherwise."""
        return self.one_score_a_row, len(self.summing_pairs) >= _PAIRS_AS_PROOF, self.class_order

    def is_one_row(self, numbers: list[Any], config: ModelConfig, by_format: bool) -> bool:
        """For a flat list of scores of a model with two classes."""
        if len(numbers) != 2:
            self.one_score_a_row, self.summing_pairs = True, []
            return False
        if config.scores_per_row:
            return config.scores_per_row == 2
        is_one_row = by_format and not self.one_score_a_row
        if config.scores == "logits" or None in numbers:
            return is_one_row
        if abs(sum(numbers) - 1) > _PAIR_TOLERANCE:
            self.summing_pairs = []
            if is_one_row:
                raise Contradiction(_TWO_ROWS)
        elif not is_one_row:
            if len(self.summing_pairs) >= _PAIRS_AS_PROOF:
                raise Contradiction(_ONE_ROW)
            if numbers[0] not in self.summing_pairs:
                self.summing_pairs.append(numbers[0])
        return is_one_row
