"""Gather the requests of one turn of the event loop into a batch. Nobody waits for a batch to fill."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import Generic, TypeVar

Item = TypeVar("Item")
Answer = TypeVar("Answer")

# A batch becomes one entry of the log, and the loop does nothing else meanwhile.
_MAX_BYTES = 64 * 1024
_MAX_ITEMS = 250


class Batcher(Generic[Item, Answer]):
    def __init__(self, answer: Callable[[Sequence[Item]], list[Answer]]) -> None:
        self._answer = answer
        self._loop = asyncio.get_running_loop()
        self._waiting: deque[tuple[Item, int, asyncio.Future[Answer]]] = deque()

    def submit(self, item: Item, size: int) -> asyncio.Future[Answer]:
        if not self._waiting:
            self._loop.call_soon(self._flush)
        future: asyncio.Future[Answer] = self._loop.create_future()
        self._waiting.append((item, size, future))
        return future

    async def submit_all(self, items: Sequence[Item], sizes: Sequence[int]) -> list[Answer]:
        """Answer an array one batch at a time, so that other requests get their turns in between."""
        answers: list[Answer] = []
        while len(answers) < len(items):
            start = len(answers)
            if start:
                await asyncio.sleep(0)
            answers += self._answer(items[start : start + _batch_length(sizes[start:])])
        return answers

    def _flush(self) -> None:
        waiting = self._waiting
        batch = [waiting.popleft() for _ in range(_batch_length(size for _, size, _ in waiting))]
        if waiting:
            self._loop.call_soon(self._flush)
        try:
            answers = self._answer([item for item, _, _ in batch])
        except Exception as error:
            for _, _, future in batch:
                if not future.done():
                    future.set_exception(error)
            return
        for (_, _, future), answer in zip(batch, answers, strict=True):
            if not future.done():
                future.set_result(answer)


def _batch_length(sizes: Iterable[int]) -> int:
    count = total = 0
    for size in sizes:
        total += size
        if count and (total > _MAX_BYTES or count == _MAX_ITEMS):
            break
        count += 1
    return count
