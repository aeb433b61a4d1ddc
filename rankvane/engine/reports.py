"""What operators ask of the stored state. Each report reads a bounded amount."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from rankvane.contract.operator import ArmReport, Backlog, Status, SurfaceReport
from rankvane.engine.catalog import unknown_surface
from rankvane.engine.lift import measure_lift
from rankvane.engine.weights import present_model
from rankvane.policies.counters.positions import band_of
from rankvane.policies.portfolio import Portfolio, Record
from rankvane.store.archive.registry import read_archives, read_usages
from rankvane.store.books import Books, read_books
from rankvane.store.deployment import Deployment, load_deployment
from rankvane.store.link import Link
from rankvane.store.summary import Summary
from rankvane.store.surface import Surface
from rankvane.store.vitals import read_all_vitals

_POSITIONS_REPORTED = 10, 50


def find_surface(deployment: Deployment, name: str, lanes: bool = True) -> Surface:
    surfaces = deployment.with_lanes() if lanes else deployment.surfaces
    if name not in surfaces:
        raise unknown_surface(name)
    return surfaces[name]


def read_units(link: Link, surface: Surface) -> tuple[list[Books], list[Books]]:
    """The books of all its shards and lanes, and of its shards alone."""
    books = {each.name: read_books(link, each.name) for each in surface.units}
    return list(books.values()), [books[each.name] for each in surface.shards]


def traffic_of(family: Sequence[Books]) -> list[int]:
    """Decisions, clicks and conversions."""
    counts = (part for each in family for part in (each.retired, (each.decisions, each.clicks, each.conversions)))
    return list(map(sum, zip(*counts, strict=True)))


def report_surface(link: Link, surface: Surface) -> SurfaceReport:
    units, shards = read_units(link, surface)
    books, summaries = shards[0], [each.summary() for each in shards]
    decisions, clicks, conversions = traffic_of(units)
    searches, ranker = sum(each.searches for each in summaries), surface.named_rankers.get("")
    bands = band_of(np.arange(np.clip(max(each.deepest_position for each in summaries), *_POSITIONS_REPORTED)))
    return SurfaceReport(
        name=surface.name,
        config=surface.settings,
        decisions=decisions,
        clicks=clicks,
        conversions=conversions,
        position_bias=np.array(books.prior().bias)[bands].round(4).tolist(),
        lift=measure_lift(summaries, surface.lift_epoch),
        queries=sum(each.queries for each in shards),
        discounted=round(1 - sum(each.weighted for each in summaries) / searches, 4) if searches else 0.0,
        segments=len({segment for each in summaries for segment in each.segments}),
        weights=present_model(link, surface, ranker).raw_weights() if ranker else None,
        experiment=surface.running.name if surface.running else None,
        portfolio=_report_portfolio(surface, books, summaries[0]),
    )


def _report_portfolio(surface: Surface, books: Books, summary: Summary) -> dict[str, ArmReport] | None:
    if not isinstance(surface.settings.policy, Portfolio):
        return None
    allocation = surface.allocation(surface.settings.policy, books.allocation)
    records = defaultdict(Record, summary.portfolio if summary.portfolio_epoch == surface.lift_epoch else {})
    return {
        name: ArmReport(round(share, 4), records[name].mean, records[name].decisions)
        for name, share in allocation.shares.items()
    }


def _together(backlogs: Collection[Backlog]) -> Backlog:
    return Backlog(
        lag=sum(each.lag for each in backlogs),
        lag_s=max(each.lag_s for each in backlogs),
        open=sum(each.open for each in backlogs),
        learner=all(each.learner for each in backlogs),
        unarchived=sum(each.unarchived for each in backlogs),
        archive_error=next((each.archive_error for each in backlogs if each.archive_error), None),
        damaged=sum(each.damaged for each in backlogs),
    )


def report_status(link: Link) -> Status:
    backlogs = {
        name: _together([each.backlog() for each in read_units(link, surface)[0]])
        for name, surface in load_deployment(link).surfaces.items()
    }
    erase_error = next((each.error for each in read_archives(link).values() if each.error), None)
    for backlog in backlogs.values():
        backlog.archive_error = backlog.archive_error or erase_error
    usages = read_usages(link)
    vitals = max(read_all_vitals(link).values(), key=lambda each: (each.fullness, each.used_bytes))
    total = _together(backlogs.values())
    return Status(
        lag=total.lag,
        lag_s=total.lag_s,
        open=total.open,
        learner=total.learner,
        unarchived=total.unarchived,
        archive_error=total.archive_error,
        damaged=total.damaged,
        logging=vitals.logging,
        redis_used_bytes=vitals.used_bytes,
        redis_max_bytes=vitals.max_bytes,
        archive_bytes=sum(each.size for each in usages),
        archive_days_until_full=min((e.days_until_full for e in usages if e.days_until_full is not None), default=None),
        surfaces=backlogs,
    )
