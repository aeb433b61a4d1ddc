"""Faults under load, each followed by an audit of the counts."""

from collections.abc import Callable, Iterator
from functools import partial

from loadtest.drills import clock, disk, floods, learners, processes, redis_faults
from loadtest.drills.audit import Audit
from loadtest.results import Result

DRILLS: dict[str, Callable[[], Audit | None]] = {
    "kill workers and learners": processes.kill_at_random,
    "kill the learner in mid-commit": learners.kill_in_mid_commit,
    "freeze a learner past its lease": learners.freeze_past_lease,
    "stop the learner for ten windows": learners.stop_for_ten_windows,
    "restart Redis": partial(redis_faults.restart, "terminate"),
    "kill Redis": partial(redis_faults.restart, "kill"),
    "freeze Redis": redis_faults.freeze,
    "fill Redis": redis_faults.fill,
    "Sentinel: kill the primary": partial(redis_faults.fail_over_sentinel, "kill"),
    "Sentinel: freeze the primary": partial(redis_faults.fail_over_sentinel, "freeze"),
    "Sentinel: planned failover": partial(redis_faults.fail_over_sentinel, "planned"),
    "Sentinel: planned, with min-replicas-to-write": partial(redis_faults.fail_over_sentinel, "fenced"),
    "cluster: kill a primary": partial(redis_faults.fail_over_cluster, "kill"),
    "cluster: freeze a primary": partial(redis_faults.fail_over_cluster, "freeze"),
    "cluster: planned failover": partial(redis_faults.fail_over_cluster, "planned"),
    "fill the disk": disk.fill,
    "step the clock": clock.step,
    "offer three times the capacity": floods.overload,
    "trickle requests in": floods.trickle,
}


def run(only: str) -> Iterator[Result]:
    for name, drill in DRILLS.items():
        if only in name:
            audit = drill()
            yield (
                Result(name, str(audit), "the counts add up", audit.balances)
                if audit
                else Result(name, "cannot run here")
            )
