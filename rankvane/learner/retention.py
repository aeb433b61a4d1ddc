"""What the learner lets go of, so that Redis never fills for good."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from rankvane.contract.settings import DAY_S
from rankvane.records.log import ConversionIndex
from rankvane.records.surface import Surface
from rankvane.store.redis.client import RedisClient
from rankvane.store.redis.health import NodeHealth
from rankvane.store.state.progress import ShardProgress
from rankvane.store.state.reader import ShardReader
from rankvane.store.state.transaction import Transaction

MAX_ONCE_QUERIES = 100_000
MAX_REPEATED_QUERIES = 1_000_000
ONCE_RETENTION_DAYS = 7
# Shares of `maxmemory`, for counters and for the clicks kept for late conversions. The rest is the log's.
LEARNED_SHARE = 0.5
KEPT_CLICKS_SHARE = 0.2
# For the people of all experiments together.
PEOPLE_SHARE, MAX_PEOPLE_BYTES = 0.15, 1 << 30
# For a click that is alone in its entry. Under load they cost much less.
_KEPT_CLICK_BYTES = 200
_QUERIES_A_STEP = 24_000
# A profile takes several times a query's room, so while there are fewer queries than this for each, only profiles go.
_QUERIES_FOR_A_PROFILE = 20


class Eviction(NamedTuple):
    """How much each surface may keep while Redis is filling up."""

    queries_kept: float = 1.0
    """As a share."""
    clicks_kept: float = float("inf")


class MemoryBudget(NamedTuple):
    """What one Redis process can spare each of its shards."""

    eviction: Eviction | None = None
    people_bytes: float = MAX_PEOPLE_BYTES
    """For each experiment's or arm state's people."""


def memory_budget(client: RedisClient, health: NodeHealth, shards: Sequence[Surface]) -> MemoryBudget:
    """Share out one Redis process's memory among the shards that it holds."""
    holders = sum(max(len(each.arm_states), 1) for shard in shards if shard.is_first for each in shard.experiments)
    people_bytes = min(PEOPLE_SHARE * health.max_bytes or MAX_PEOPLE_BYTES, MAX_PEOPLE_BYTES) / max(holders, 1)
    if health.fullness <= LEARNED_SHARE:
        return MemoryBudget(None, people_bytes)
    partitions, budget = [each for shard in shards for each in shard.with_arms], LEARNED_SHARE * health.max_bytes
    converting = max(sum(bool(each.conversion_window_ms) for each in partitions), 1)
    eviction = Eviction(
        budget / max(sum(ShardReader(client, each).learned_bytes() for each in partitions), budget),
        KEPT_CLICKS_SHARE * health.max_bytes / _KEPT_CLICK_BYTES / converting,
    )
    return MemoryBudget(eviction, people_bytes)


def drop_stale_queries(
    reader: ShardReader, progress: ShardProgress, transaction: Transaction, eviction: Eviction
) -> None:
    """Drop the queries that are past their retention or too many, least recently searched first."""
    surface = reader.surface
    retention_days = surface.settings.retention_days
    shed = min(round(progress.queries * (1 - eviction.queries_kept)), _QUERIES_A_STEP)
    if shed and progress.summary().sharing.profiles * _QUERIES_FOR_A_PROFILE > progress.queries:
        shed = 0
    for index, keep, days in (
        (reader.keys.once, MAX_ONCE_QUERIES, min(ONCE_RETENTION_DAYS, retention_days)),
        (reader.keys.repeated, MAX_REPEATED_QUERIES, retention_days),
    ):
        stale = reader.stale_queries(index, keep, progress.now_ms - round(days * DAY_S * 1000), shed, _QUERIES_A_STEP)
        transaction.drop_queries(index, stale)
        shed -= len(stale)


def drop_conversion_indexes(
    reader: ShardReader, progress: ShardProgress, transaction: Transaction, eviction: Eviction
) -> None:
    """Drop the clicks that were kept for late conversions, once they are too old or too many."""
    closed_before = progress.now_ms - reader.surface.conversion_window_ms
    crowded_before = progress.clicks + progress.conversions - eviction.clicks_kept

    def is_over(index: ConversionIndex) -> bool:
        return index.entries[-1].ms < closed_before or index.rewards_so_far < crowded_before

    if over := list(takewhile(is_over, reader.oldest_conversion_indexes())):
        transaction.drop_conversion_indexes(over)
