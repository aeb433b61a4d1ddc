"""Report on surfaces and on the whole deployment. Each report reads a bounded amount."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from msgspec.structs import asdict

from rankvane.contract.operator import ArmReport, Backlog, Status, SurfaceReport, SurfaceStatus
from rankvane.core.lift import measure_lift
from rankvane.errors import unknown_surface
from rankvane.models.linear import named_rankers, read_weights
from rankvane.models.portfolio import PORTFOLIO, present_allocation
from rankvane.policies.counters.positions import band_of
from rankvane.policies.portfolio import Portfolio, Record
from rankvane.records.summary import Summary
from rankvane.records.surface import Surface
from rankvane.store.archive.registry import read_archives, read_usages
from rankvane.store.config.deployment import Deployment, load_deployment
from rankvane.store.redis.client import RedisClient
from rankvane.store.redis.health import read_all_health
from rankvane.store.state.models import RedisState
from rankvane.store.state.progress import ShardProgress, read_progress

_POSITIONS_REPORTED = 10, 50


def find_surface(deployment: Deployment, name: str, arm_states: bool = True) -> Surface:
    """Return the named surface or, if `arm_states` allows it, the named state of an A/B arm."""
    surfaces = deployment.with_arm_states() if arm_states else deployment.surfaces
    if name not in surfaces:
        raise unknown_surface(name)
    return surfaces[name]


def read_partitions(client: RedisClient, surface: Surface) -> tuple[list[ShardProgress], list[ShardProgress]]:
    """Return the progress of a surface's shards with their arm states, and of its shards alone."""
    progress = {each.name: read_progress(client, each.name) for each in surface.partitions}
    return list(progress.values()), [progress[each.name] for each in surface.shards]


def traffic_of(with_arms: Sequence[ShardProgress]) -> list[int]:
    """Return the total decisions, clicks and conversions."""
    counts = (part for each in with_arms for part in (each.retired, (each.decisions, each.clicks, each.conversions)))
    return list(map(sum, zip(*counts, strict=True)))


def report_surface(client: RedisClient, surface: Surface) -> SurfaceReport:
    partitions, shards = read_partitions(client, surface)
    progress, summaries = shards[0], [each.summary() for each in shards]
    decisions, clicks, conversions = traffic_of(partitions)
    searches, ranker = sum(each.searches for each in summaries), named_rankers(surface).get("")
    bands = band_of(np.arange(np.clip(max(each.deepest_position for each in summaries), *_POSITIONS_REPORTED)))
    return SurfaceReport(
        name=surface.name,
        config=surface.settings,
        decisions=decisions,
        clicks=clicks,
        conversions=conversions,
        position_bias=np.array(progress.prior().bias)[bands].round(4).tolist(),
        lift=measure_lift(summaries, surface.lift_epoch),
        queries=sum(each.queries for each in shards),
        discounted=round(1 - sum(each.weighted for each in summaries) / searches, 4) if searches else 0.0,
        segments=len({segment for each in summaries for segment in each.segments}),
        weights=read_weights(RedisState(client, surface), ranker).raw_weights() if ranker else None,
        experiment=surface.running.name if surface.running else None,
        portfolio=_report_portfolio(client, surface, summaries[0]),
    )


def _report_portfolio(client: RedisClient, surface: Surface, summary: Summary) -> dict[str, ArmReport] | None:
    if not isinstance(surface.settings.policy, Portfolio):
        return None
    allocation = present_allocation(
        surface.settings.policy, surface, PORTFOLIO.load(RedisState(client, surface), surface)
    )
    records = defaultdict(Record, summary.portfolio if summary.portfolio_epoch == surface.lift_epoch else {})
    return {
        name: ArmReport(round(share, 4), records[name].mean, records[name].decisions)
        for name, share in allocation.shares.items()
    }


def _total_backlog(backlogs: Collection[Backlog]) -> Backlog:
    return Backlog(
        lag=sum(each.lag for each in backlogs),
        lag_s=max(each.lag_s for each in backlogs),
        open=sum(each.open for each in backlogs),
        learner=all(each.learner for each in backlogs),
        unarchived=sum(each.unarchived for each in backlogs),
        archive_error=next((each.archive_error for each in backlogs if each.archive_error), None),
        damaged=sum(each.damaged for each in backlogs),
    )


def _surface_status(partitions: Sequence[ShardProgress]) -> SurfaceStatus:
    traffic = [each.summary().traffic for each in partitions]
    figures = [(each.click_level, each.robot_share) for each in traffic]
    level, robots = np.average(figures, axis=0, weights=[each.recent + 1e-9 for each in traffic]).round(3).tolist()
    backlog = _total_backlog([each.backlog() for each in partitions])
    return SurfaceStatus(**asdict(backlog), click_level=level, robot_share=robots)


def report_status(client: RedisClient) -> Status:
    surfaces = load_deployment(client).surfaces
    return status_from(client, {name: read_partitions(client, each)[0] for name, each in surfaces.items()})


def status_from(client: RedisClient, partitions: Mapping[str, Sequence[ShardProgress]]) -> Status:
    """Report the status, given the progress of each surface's partitions."""
    backlogs = {name: _surface_status(own) for name, own in partitions.items()}
    erase_error = next((each.error for each in read_archives(client).values() if each.error), None)
    for backlog in backlogs.values():
        backlog.archive_error = backlog.archive_error or erase_error
    usages = read_usages(client)
    health = max(read_all_health(client).values(), key=lambda each: (each.fullness, each.used_bytes))
    return Status(
        **asdict(_total_backlog(backlogs.values())),
        logging=health.logging,
        redis_used_bytes=health.used_bytes,
        redis_max_bytes=health.max_bytes,
        archive_bytes=sum(each.size for each in usages),
        archive_days_until_full=min((e.days_until_full for e in usages if e.days_until_full is not None), default=None),
        surfaces=backlogs,
    )
