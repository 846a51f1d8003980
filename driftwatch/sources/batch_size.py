"""How many messages to ask a broker for, so that they make about one chunk."""

from driftwatch.limits import CHUNK_BYTES

_MOST = 6000  # more are no cheaper for each
_GROWTH = 4  # a few small messages do not prove that the next thousands are small


class BatchSize:
    def __init__(self) -> None:
        self.count = 1

    def adapt(self, messages: int, size: int) -> None:
        """After that many messages, of `size` bytes in all."""
        self.count = max(1, min(_MOST, _GROWTH * self.count, CHUNK_BYTES * messages // max(1, size)))
