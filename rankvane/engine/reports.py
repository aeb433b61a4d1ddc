"""What operators ask of the stored state. Each report reads a bounded amount."""

from collections import defaultdict

import numpy as np

from rankvane.contract.operator import ArmReport, DocumentReport, QueryReport, Status, SurfaceReport
from rankvane.engine.catalog import unknown_surface
from rankvane.engine.keyring import Keyring, normal_query
from rankvane.engine.lift import measure_lift
from rankvane.policies.counters.positions import band_of
from rankvane.policies.portfolio import Record
from rankvane.store.books import Books, read_books
from rankvane.store.counters import unpack_table
from rankvane.store.deployment import Deployment, load_deployment, read_vitals
from rankvane.store.link import Link
from rankvane.store.log import Log
from rankvane.store.summary import Summary
from rankvane.store.surface import Surface

_POSITIONS_REPORTED = 10, 50


def find_surface(deployment: Deployment, name: str) -> Surface:
    if name not in deployment.surfaces:
        raise unknown_surface(name)
    return deployment.surfaces[name]


def report_surface(link: Link, surface: Surface) -> SurfaceReport:
    books = read_books(link, surface.name)
    summary = books.summary()
    bands = band_of(np.arange(np.clip(summary.deepest_position, *_POSITIONS_REPORTED)))
    return SurfaceReport(
        name=surface.name,
        config=surface.settings,
        decisions=books.decisions,
        clicks=books.clicks,
        conversions=books.conversions,
        position_bias=np.array(books.prior().bias)[bands].round(4).tolist(),
        lift=measure_lift(summary, surface.lift_epoch),
        queries=books.queries,
        discounted=round(1 - summary.weighted / summary.searches, 4) if summary.searches else 0.0,
        segments=len(summary.segments),
        portfolio=_report_portfolio(surface, books, summary),
    )


def _report_portfolio(surface: Surface, books: Books, summary: Summary) -> dict[str, ArmReport] | None:
    allocation = surface.allocation(books.allocation)
    if allocation is None:
        return None
    records = defaultdict(Record, summary.portfolio if summary.portfolio_epoch == surface.lift_epoch else {})
    return {
        name: ArmReport(round(share, 4), records[name].mean, records[name].decisions)
        for name, share in allocation.shares.items()
    }


def report_query(link: Link, surface_name: str, query: str) -> QueryReport:
    deployment = load_deployment(link)
    surface = find_surface(deployment, surface_name)
    key = Keyring(deployment.secret, surface.name).query_key(normal_query(query))
    table = unpack_table(Log(link, surface).read_queries([key]))
    counts = table.documents[["impressions", "clicks"]].tolist()
    documents = {name: DocumentReport(*each) for name, each in zip(table.names, counts, strict=True)}
    return QueryReport(documents, int(table.queries["restarts"][0]))


def report_status(link: Link) -> Status:
    backlogs = {name: read_books(link, name).backlog() for name in load_deployment(link).surfaces}
    vitals = read_vitals(link)
    return Status(
        lag=sum(each.lag for each in backlogs.values()),
        lag_s=max(each.lag_s for each in backlogs.values()),
        open=sum(each.open for each in backlogs.values()),
        learner=all(each.learner for each in backlogs.values()),
        logging=vitals.logging,
        redis_used_bytes=vitals.used_bytes,
        redis_max_bytes=vitals.max_bytes,
        surfaces=backlogs,
    )
