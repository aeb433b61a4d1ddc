"""Gather the requests of one turn of the event loop into a batch. Nobody waits for a batch to fill."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence

from rankvane.server.http.connection import Request

# A batch becomes one entry of the log, and the loop does nothing else meanwhile.
_MAX_BYTES = 512 * 1024
_MAX_ITEMS = 250


class Batcher:
    """A queue that hands `answer` each batch, and the seconds that the batch has waited behind others."""

    def __init__(self, answer: Callable[[list[Request], float], None]) -> None:
        self._answer = answer
        self._loop = asyncio.get_running_loop()
        self._waiting: list[Request] = []

    def submit(self, request: Request) -> None:
        if not self._waiting:
            self._loop.call_soon(self._flush, 1)
        self._waiting.append(request)

    def _flush(self, seen: int) -> None:
        # While requests keep turning up, one more look at the sockets is cheaper than another batch.
        if seen < len(self._waiting) < _MAX_ITEMS:
            self._loop.call_soon(self._flush, len(self._waiting))
            return
        waiting, self._waiting = self._waiting, []
        for batch in batches([len(request.body) for request in waiting]):
            self._answer(waiting[batch], time.monotonic() - waiting[batch.start].arrived_at if batch.start else 0)


def batches(sizes: Sequence[int]) -> Iterator[slice]:
    """Split items of these sizes into batches, within the limits on bytes and items.

    >>> [(batch.start, batch.stop) for batch in batches([600_000, 10, 10, 530_000])]
    [(0, 1), (1, 3), (3, 4)]
    """
    start = total = 0
    for index, size in enumerate(sizes):
        total += size
        if index > start and (total > _MAX_BYTES or index - start == _MAX_ITEMS):
            yield slice(start, index)
            start, total = index, size
    if sizes:
        yield slice(start, len(sizes))
