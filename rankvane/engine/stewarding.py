"""What the learner does for a surface's experiments between turns: the guardrail, a promotion, and clearing up."""

import logging
from contextlib import suppress

from msgspec.structs import replace

from rankvane.engine.experiment_reports import deciding_interval, report_experiment
from rankvane.errors import Refusal
from rankvane.store.books import read_books
from rankvane.store.commit import Commit
from rankvane.store.counters import searches_of
from rankvane.store.deployment import Deployment, change_surface
from rankvane.store.experiment import Experiment
from rankvane.store.ledger import Ledger
from rankvane.store.link import Link, now_ms
from rankvane.store.outbox import has_decisions_from
from rankvane.store.registry import change_experiment, is_on_record
from rankvane.store.surface import Surface

log = logging.getLogger(__name__)

# A worker may go on logging for a stopped experiment until its next look at the settings.
_GRACE_MS = 2000


def steward(ledger: Ledger) -> int:
    """Returns how many commits it made."""
    commits, surface = 0, ledger.surface
    for experiment in surface.experiments:
        if experiment.stopped_ms:
            # They retire in order, so that one number says which have.
            commits += _adopt(ledger, experiment) or (
                experiment is surface.experiments[0] and _retire(ledger, experiment)
            )
        elif surface.is_first and experiment.settings.guardrail is not None:
            _guard(ledger.link, experiment, experiment.settings.guardrail)
    return commits


def _guard(link: Link, experiment: Experiment, tolerated: float) -> None:
    report = report_experiment(link, experiment)
    harmful = {
        name: replace(arm, stopped=True)
        for name, arm in report.arms.items()
        if not arm.stopped and (deciding_interval(report, name).high or 0) < -tolerated
    }

    def change(deployment: Deployment, present: Experiment | None) -> tuple[Surface, Experiment]:
        if not present or present.started_ms != experiment.started_ms:
            raise Refusal(409, "experiment_stopped", "it was deleted meanwhile")
        halted = replace(present, halted=harmful | present.halted)
        if len(halted.live) == 1:
            halted.stopped_ms = halted.stopped_ms or now_ms(link)
        return deployment.surfaces[experiment.settings.surface], halted

    if harmful:
        log.warning("The guardrail of experiment %s stops %s", experiment.name, ", ".join(map(repr, harmful)))
        with suppress(Refusal):
            change_experiment(link, experiment.name, change)


def _adopt(ledger: Ledger, experiment: Experiment) -> bool:
    """Move a page of what the promoted arm has learned to the surface. A query keeps its better-known counters."""
    if not (experiment.promoted and experiment.lanes):
        return False
    surface = ledger.surface
    arm = surface.lane(experiment, list(experiment.settings.arms).index(experiment.promoted))
    lane = Ledger(ledger.link, arm)
    books, cursor = read_books(ledger.link, surface.name), lane.read_adoption_cursor()
    if cursor == 0:
        return False
    commit = Commit(ledger, books)
    if cursor is None and surface.is_first:
        commit.copy_models(arm, surface)
    cursor, page = lane.scan_queries(cursor or 0)
    for (key, learned), own in zip(page.items(), ledger.read_queries(list(page)), strict=True):
        if searches_of(learned) > searches_of(own):
            commit.rewrite_query(key, learned)
    commit.mark_adopted(lane.keys, cursor)
    return commit.apply()


def _retire(ledger: Ledger, experiment: Experiment) -> bool:
    """Once no reward can come, delete all but the results. The first shard waits for the others."""
    link, surface = ledger.link, ledger.surface
    books = read_books(link, surface.name)
    quiet_ms = (
        books.clock.last_at(experiment.stopped_ms or 0)
        + surface.click_window_ms
        + surface.conversion_window_ms
        + _GRACE_MS
    )
    others = surface.shards[1:] if surface.is_first else []
    if (
        books.read_ms < quiet_ms
        or (books.retired_experiment >= experiment.number and not surface.is_first)
        or has_decisions_from(link, surface.name, quiet_ms - surface.click_window_ms)
        or any(read_books(link, each.name).retired_experiment < experiment.number for each in others)
    ):
        return False
    names = [surface.lane(experiment, arm).name for arm in range(len(experiment.lanes))]
    lanes = {name: read_books(link, name) for name in names}
    if any(each.open or each.lag or each.unarchived for each in (lane.backlog() for lane in lanes.values())):
        return False
    if any(Ledger(link, each).oldest_receipts() for each in surface.family if each.name in lanes):
        return False
    commit = Commit(ledger, books)
    commit.retire(experiment.number, lanes, keep_results=is_on_record(link, experiment))
    if not commit.apply():
        return False
    if surface.is_first:
        change_surface(link, surface.name, lambda latest: latest.without_experiment(experiment.number))
    return True
