"""The learner's slow work on files, which has a thread of its own."""

import logging
import threading
from collections.abc import Callable, Sequence

from rankvane.store.redis.connection import StoreUnavailable

log = logging.getLogger(__name__)

_PAUSE_S = 0.25


def run_chores(steps: Sequence[Callable[[], None]], stop: threading.Event) -> None:
    """Call each again and again. One that fails holds up no other, and is logged once for each cause."""
    causes: dict[int, str] = {}
    while True:
        for at, step in enumerate(steps):
            try:
                step()
                causes.pop(at, None)
            except StoreUnavailable:
                pass  # The learner says so.
            except Exception as error:
                if causes.get(at) != (cause := type(error).__name__):
                    log.error("%s fails: %s", step.__qualname__, error, exc_info=not isinstance(error, OSError))
                causes[at] = cause
        if stop.wait(_PAUSE_S):
            return
