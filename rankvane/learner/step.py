"""One step of the learner in one shard: count what is due, settle what has closed, drop what is stale.

A step starts from Redis and ends in one commit, so it can be killed or repeated at any point.
"""

from contextlib import suppress
from copy import copy
from functools import partial

import numpy as np

from rankvane.core.former_keys import merge_former_keys
from rankvane.core.hashing import Keyring
from rankvane.core.restarts.detector import Detector
from rankvane.core.update import update
from rankvane.errors import ApiError
from rankvane.learner.jobs.attribution import gather_credit, total_credit
from rankvane.learner.jobs.time_series import busiest_queries
from rankvane.learner.log_reader import (
    Due,
    closed_entries,
    counted_earlier,
    read_due,
    read_due_features,
    read_late_outcomes,
    read_outcomes,
)
from rankvane.learner.memory import LearnerMemory
from rankvane.learner.retention import Eviction, MemoryBudget, drop_conversion_indexes, drop_stale_queries
from rankvane.learner.shard_merge import hand_over, take
from rankvane.models.batches import TrainingBatch
from rankvane.models.registry import models_of
from rankvane.models.state import PROGRESS
from rankvane.records.log import REWARD, encode
from rankvane.records.summary import SUMMARY_FIELD
from rankvane.records.surface import Surface
from rankvane.store.config.deployment import load_deployment
from rankvane.store.config.news import read_stories
from rankvane.store.redis.connection import StoreUnavailable
from rankvane.store.state.commands import leave_command, read_commands
from rankvane.store.state.models import ExpendableState, RedisState
from rankvane.store.state.outbox import Taken
from rankvane.store.state.progress import ShardProgress, read_progress
from rankvane.store.state.reader import ShardReader
from rankvane.store.state.transaction import Transaction

_HEARTBEAT_MS = 1000
_DAY_MS = 86_400_000


def run_step(reader: ShardReader, memory: LearnerMemory, budget: MemoryBudget, archiving: bool = False) -> bool:
    """Take one step, and return whether work was left over."""
    surface, progress = reader.surface, read_progress(reader.client, reader.surface.name)
    transaction = Transaction(reader, progress)
    if surface.is_arm_state and not progress.turn:
        return _open_arm_state(reader, progress, transaction)

    due, eviction = read_due(reader, progress), budget.eviction or Eviction()

    # Retention is written first, so a query that is both stale and searched again is kept.
    if tidying := bool(due.entries or _idle_for_long(progress) or budget.eviction):
        drop_stale_queries(reader, progress, transaction, eviction)
    # Only what earlier steps counted settles, so its weights are in Redis by now.
    state, unsettled = RedisState(reader.client, surface), progress.backlog().open
    waiting = any(model.can_wait(state, surface, progress.now_ms, unsettled) for model in models_of(surface))
    closed, more_closed = ([], False) if due.more_rewards or waiting else closed_entries(reader, progress, surface)

    detector = memory.take_detector(reader, progress)
    batch = _training_batch(reader, progress, due, memory, detector)
    summary, outcomes = batch.summary, read_outcomes(reader, progress, closed)
    taken = take(reader, progress, summary) if surface.is_first and not waiting else Taken([], {}, False)
    batch.profile_updates = [each for handover in taken.handovers for each in handover.profile_updates]
    batch.kept_share, before, encoded = eviction.queries_kept, copy(summary), encode(summary)
    with suppress(StoreUnavailable):  # Former counters may be on another node.
        merge_former_keys(batch, state, partial(RedisState, reader.client))
    pools = state if surface.is_first else ExpendableState(reader.client, surface.shards[0])
    handed = [pair for each in taken.handovers for pair in each.settled]
    update(batch, state, pools, detector, outcomes, handed)
    if state.writes or encode(summary) != encoded or taken.handovers:
        state.put(PROGRESS, {SUMMARY_FIELD: encode(summary)})
    transaction.store(state)
    transaction.store_signals(detector.history_to_store, detector.signals.readings)
    if due.entries:
        transaction.count_busiest(busiest_queries(batch, state))
    credit = gather_credit(outcomes, read_late_outcomes(reader, progress, batch), transaction, surface)
    if surface.is_first:
        total_credit([credit, *(each.credit for each in taken.handovers)], reader, transaction, budget.people_bytes)
        transaction.mark_taken(taken)
    else:
        hand_over(transaction, surface, (before, summary), outcomes, credit, batch.profile_updates)
    # Conversion indexes go last, once every conversion that came in time has been credited.
    if tidying and (budget.eviction or not due.more):
        drop_conversion_indexes(reader, progress, transaction, eviction)
    if batch.commands:
        transaction.mark_applied(len(batch.commands))
    if closed:
        # What an earlier learner held back must leave first, or trimming would take it along.
        transaction.settle(closed, surface.conversion_window_ms, hold=archiving or progress.archive.held > 0)
    _advance(transaction, surface, progress, due, sum(summary.evidence))
    if transaction and not transaction.apply():
        return False
    memory.detectors[surface.name] = progress.turn + bool(transaction), detector
    for shard, spreading in detector.spreadings:
        # If a shard is away or busy, its queries find the change by their own clicks.
        with suppress(StoreUnavailable, ApiError):
            leave_command(reader.client, surface.shards[shard].name, spreading)
    return (
        due.more or more_closed or summary.sharing.is_scanning or taken.more or len(batch.commands) < progress.commands
    )


def _training_batch(
    reader: ShardReader, progress: ShardProgress, due: Due, memory: LearnerMemory, detector: Detector
) -> TrainingBatch:
    surface, summary, rewards = reader.surface, progress.summary(), np.frombuffer(b"".join(due.rewards), REWARD)
    batch = TrainingBatch(
        *(surface, summary, memory.prior(reader, progress), memory.repeats, progress.now_ms, due.entries, rewards),
        after_ms=progress.counted_to.ms,
        until_ms=due.counted_to.ms if due.more_entries else progress.now_ms - surface.count_delay_ms,
        counted_earlier=counted_earlier(reader, progress, rewards),
        open_decisions=progress.backlog().open,
        skew_ms=progress.clock.skew_ms,
        commands=read_commands(reader.client, surface.name) if progress.commands else (),
        hash_text=Keyring(memory.secret, surface.name).query_key,
        has_features=any(each.attached for each in due.logged),
        read_features=partial(read_due_features, reader, due),
    )
    if surface.detects_events and detector.signals.history.watchlist.queries:
        with suppress(StoreUnavailable):  # They may be on another node.
            batch.stories = read_stories(reader.client, detector.signals.recent_stories.last_story)
    return batch


def _advance(transaction: Transaction, surface: Surface, progress: ShardProgress, due: Due, counted: int) -> None:
    """Record how far the log has been counted and read. If that passes midnight, the busiest queries fade."""
    if due.counted_to != progress.counted_to or due.rewards:
        transaction.mark_counted(due.counted_to, due.rewards)
    if due.more:
        read_ms = min(due.counted_to.ms + surface.count_delay_ms, progress.now_ms)
        transaction.mark_read(max(progress.read, counted), read_ms)
        return
    days = progress.now_ms // _DAY_MS - progress.read_ms // _DAY_MS
    if days > 0 and progress.busiest and not surface.is_arm_state:
        transaction.fade_busiest(days)
    if transaction or _idle_for_long(progress) or progress.read != progress.logged:
        transaction.mark_read(max(progress.logged, counted), progress.now_ms)


def _idle_for_long(progress: ShardProgress) -> bool:
    return progress.now_ms - progress.read_ms > _HEARTBEAT_MS


def _open_arm_state(reader: ShardReader, progress: ShardProgress, transaction: Transaction) -> bool:
    """Start an arm state from its surface's models, unless its experiment has been retired."""
    arm_state = reader.surface
    surface = load_deployment(reader.client).surfaces[arm_state.owner].shards[arm_state.shard]
    if read_progress(reader.client, surface.name).retired_experiment >= arm_state.experiments[0].number:
        return False
    if arm_state.is_first:
        transaction.copy_models(surface, arm_state)
    transaction.mark_read(0, progress.now_ms)
    return transaction.apply()
