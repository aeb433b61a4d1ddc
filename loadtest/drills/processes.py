"""`kill -9` of workers and learners, at random times."""

import random
import time
from contextlib import suppress

import psutil

from loadtest.drills.audit import Audit, audit, prepare
from loadtest.drills.crowd import Crowd
from loadtest.servers import Server
from rankvane.store.keys import ShardKeys


def kill_at_random(seconds: float = 30) -> Audit:
    with Server() as server:
        prepare(server)
        rng, kills, turn, deadline = random.Random(0), 0, None, time.monotonic() + seconds
        with Crowd(server) as crowd:
            while time.monotonic() < deadline:
                victims = rng.sample(workers := server.workers(), min(len(workers), 1))
                # A learner is killed only once it has got to work.
                if (latest := server.redis().hget(ShardKeys("default").progress, "turn")) != turn:
                    victims.append(server.child("learner"))
                for victim in victims:
                    with suppress(psutil.NoSuchProcess):
                        victim.kill()
                        kills += 1
                turn = latest
                time.sleep(rng.uniform(0.2, 0.6))
        return audit(server, crowd, f"{kills} kills")
