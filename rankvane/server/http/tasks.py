"""Run coroutines that nobody awaits."""

import asyncio
from collections.abc import Coroutine

# The event loop holds only weak references to its tasks.
_running: set[asyncio.Task[None]] = set()


def run_in_background(coroutine: Coroutine[None, None, None]) -> None:
    task = asyncio.create_task(coroutine)
    _running.add(task)
    task.add_done_callback(_running.discard)
