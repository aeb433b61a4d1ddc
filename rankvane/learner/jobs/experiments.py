"""What the learner does for a surface's experiments between steps: the guardrail, a promotion, and clearing up."""

import logging
from contextlib import suppress

from msgspec.structs import replace

from rankvane.admin.experiment_results import deciding_interval, report_experiment
from rankvane.errors import ApiError
from rankvane.learner.memory import LearnerMemory
from rankvane.models.counters.codec import searches_of
from rankvane.models.state import QUERIES
from rankvane.records.experiment import Experiment
from rankvane.records.packing import pack_arrays
from rankvane.records.surface import Surface
from rankvane.store.config.deployment import Deployment, change_surface
from rankvane.store.config.experiments import change_experiment, is_on_record
from rankvane.store.redis.client import RedisClient, now_ms
from rankvane.store.state.experiment_results import read_results
from rankvane.store.state.models import RedisState
from rankvane.store.state.outbox import has_decisions_from
from rankvane.store.state.progress import read_progress
from rankvane.store.state.reader import ShardReader
from rankvane.store.state.transaction import Transaction

log = logging.getLogger(__name__)

# A worker may go on logging for a stopped experiment until its next look at the settings.
_GRACE_MS = 2000


def maintain_experiments(reader: ShardReader, memory: LearnerMemory) -> None:
    """Check the guardrail of a running experiment, and promote or retire those that have stopped."""
    commits, surface = 0, reader.surface
    for experiment in surface.experiments:
        if experiment.stopped_ms:
            # They retire in order, so that one number says which have.
            oldest = experiment is surface.experiments[0]
            commits += _adopt(reader, experiment) or (oldest and _retire(reader, experiment))
        elif surface.is_first and experiment.settings.guardrail is not None:
            # Building the report is costly, and the same inputs give the same verdict.
            inputs = pack_arrays((experiment, read_results(reader.client, experiment)))
            if memory.guarded.get(surface.name) != inputs:
                _guard(reader.client, experiment, experiment.settings.guardrail)
                memory.guarded[surface.name] = inputs
    memory.skip_commits(surface.name, commits)


def _guard(client: RedisClient, experiment: Experiment, tolerated: float) -> None:
    report = report_experiment(client, experiment)
    harmful = {
        name: replace(arm, stopped=True)
        for name, arm in report.arms.items()
        if not arm.stopped and (deciding_interval(report, name).high or 0) < -tolerated
    }

    def change(deployment: Deployment, present: Experiment | None) -> tuple[Surface, Experiment]:
        if not present or present.started_ms != experiment.started_ms:
            raise ApiError("experiment_stopped", "it was deleted meanwhile")
        halted = replace(present, halted=harmful | present.halted)
        if len(halted.live) == 1:
            halted.stopped_ms = halted.stopped_ms or now_ms(client)
        return deployment.surfaces[experiment.settings.surface], halted

    if harmful:
        log.warning("The guardrail of experiment %s stops %s", experiment.name, ", ".join(map(repr, harmful)))
        with suppress(ApiError):
            change_experiment(client, experiment.name, change)


def _adopt(reader: ShardReader, experiment: Experiment) -> bool:
    """Move a page of what the promoted arm has learned to the surface. A query keeps its better-known counters."""
    if not (experiment.promoted and experiment.arm_states):
        return False
    surface = reader.surface
    arm = surface.arm_state(experiment, list(experiment.settings.arms).index(experiment.promoted))
    arm_state = ShardReader(reader.client, arm)
    progress, cursor = read_progress(reader.client, surface.name), arm_state.read_adoption_cursor()
    if cursor == 0:
        return False
    transaction = Transaction(reader, progress)
    if cursor is None and surface.is_first:
        transaction.copy_models(arm, surface)
    cursor, page = arm_state.scan_queries(cursor or 0)
    state = RedisState(reader.client, surface)
    pairs = zip(page.items(), state.get(QUERIES, list(page)), strict=True)
    state.put(QUERIES, {key: learned for (key, learned), own in pairs if searches_of(learned) > searches_of(own)})
    transaction.store(state)
    transaction.mark_adopted(arm_state.keys, cursor)
    return transaction.apply()


def _retire(reader: ShardReader, experiment: Experiment) -> bool:
    """Once no reward can come, delete all but the results. The first shard waits for the others."""
    client, surface = reader.client, reader.surface
    progress = read_progress(client, surface.name)
    last_decision_ms = progress.clock.last_at(experiment.stopped_ms or 0) + _GRACE_MS
    quiet_ms = last_decision_ms + surface.click_window_ms + surface.conversion_window_ms
    others = surface.shards[1:] if surface.is_first else []
    if (
        progress.read_ms < quiet_ms
        or (progress.retired_experiment >= experiment.number and not surface.is_first)
        or has_decisions_from(client, surface.name, quiet_ms - surface.click_window_ms)
        or any(read_progress(client, each.name).retired_experiment < experiment.number for each in others)
    ):
        return False
    names = [surface.arm_state(experiment, arm).name for arm in range(len(experiment.arm_states))]
    arm_states = {name: read_progress(client, name) for name in names}
    backlogs = [each.backlog() for each in arm_states.values()]
    if any(each.open or each.lag or each.unarchived for each in backlogs):
        return False
    readers = [ShardReader(client, each) for each in surface.with_arms if each.name in arm_states]
    if any(each.oldest_conversion_indexes() for each in readers):
        return False
    transaction = Transaction(reader, progress)
    transaction.retire(experiment.number, arm_states, keep_results=is_on_record(client, experiment))
    if not transaction.apply():
        return False
    if surface.is_first:
        change_surface(client, surface.name, lambda latest: latest.without_experiment(experiment.number))
    return True
