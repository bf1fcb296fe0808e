"""What reads really did."""

from __future__ import annotations

from dataclasses import dataclass

from . import _core


@dataclass
class ReadStats:
    """Counts the work of the reads that this thread starts within `with ReadStats() as stats:`.

    The counts are filled in when the block ends. Blocks may nest.
    """

    requests: int = 0
    bytes_fetched: int = 0
    chunks_decoded: int = 0
    cache_hits: int = 0

    def __enter__(self) -> ReadStats:
        self._scope = _core.StatsScope()
        return self

    def __exit__(self, *exception: object) -> None:
        self.requests, self.bytes_fetched, self.chunks_decoded, self.cache_hits = (
            self._scope.close()
        )
        del self._scope
