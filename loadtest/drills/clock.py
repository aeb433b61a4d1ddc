"""Redis's clock, which all windows and leases go by, is stepped by libfaketime. The machine's own is not."""

import shutil
import time

from loadtest.drills.audit import SHARED_TOKEN, Audit, audit, prepare
from loadtest.drills.crowd import Crowd
from loadtest.redises import redis_with_clock
from loadtest.servers import Server

_OFFSETS_S = 3600, 3590, 3590 + 86_400


def step() -> Audit | None:
    """An hour forwards, ten seconds back, then a day forwards."""
    if not shutil.which("faketime"):
        return None
    with redis_with_clock() as (redis, set_offset), Server("--redis", redis.url, environment=SHARED_TOKEN) as server:
        prepare(server)
        with Crowd(server) as crowd:
            for offset_s in _OFFSETS_S:
                set_offset(offset_s)
                time.sleep(4)
                assert abs(int(redis.run("TIME")[0]) - time.time() - offset_s) < 3
                crowd.await_health()
        return audit(server, crowd, "an hour forwards, 10 s back, a day forwards")
