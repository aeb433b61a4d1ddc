"""Keep the odds of a change in queries' counters up to date, with the doubts by which workers explore."""

import numpy as np

from rankvane.event_detector.evidence import Evidence, weigh
from rankvane.models.batches import TrainingBatch
from rankvane.policies.counters.periods import FOLLOWED_MS, LOOKS, has_periods, open_periods, period_from
from rankvane.policies.counters.posterior import exposure_of
from rankvane.policies.counters.prior import Prior
from rankvane.policies.counters.table import PERIODS, Table

SURE, UNLIKELY = 0.99, 0.1


def suspect(prior: Prior, table: Table, since_ms: int, odds: tuple[float, float], uncounted_ms: int) -> int:
    """Add to one query's odds of any change and of a hinted one. Return the start of the period that takes them."""
    query, period = table.queries[0], period_from(prior, table, since_ms, uncounted_ms)
    query["odds"][period, :FOLLOWED_MS] += odds
    query["suspected_ms"], query["suspicion"] = query["starts_ms"][period], min(odds[0], 1)
    query["judged_ms"] = query["judged_ms"] or uncounted_ms
    return int(query["suspected_ms"])


def revise(table: Table, batch: TrainingBatch) -> Evidence:
    """Weigh the evidence, and set the table's doubts."""
    starts_ms, summary, surface = table.queries["starts_ms"], batch.summary, batch.surface
    ends_ms = np.column_stack([starts_ms[:, 1:], np.full(len(starts_ms), batch.until_ms)])
    arrived = summary.traffic.arrived((starts_ms + ends_ms) // 2, batch.now_ms, surface.click_window_ms)
    hazard_rate = summary.hazard.rate(batch.until_ms, surface.bucket_ms) * surface.detects_events
    evidence = weigh(batch.prior, table, arrived, hazard_rate)
    for records, doubts in (table.documents, evidence.doubts), (table.queries, evidence.unshown_doubts):
        # Where no click has ever arrived, trying other results could teach nothing.
        records["doubt"] = doubts[:, 0] * bool(summary.clicks)
        records["changed_rate"], records["changed_shape"] = doubts[:, 1:].T
    return evidence


def absorb_levels(prior: Prior, table: Table, evidence: Evidence) -> None:
    """Where all of a query's rates have surely moved together, count its looks since at that level."""
    if (moved := evidence.level_chances.sum(axis=1) > SURE).any():
        first, documents = evidence.level_chances.argmax(axis=1)[:, None], table.documents
        levels = np.take_along_axis(evidence.levels, first, axis=1)
        growth = ((levels - 1) * (moved[:, None] & (np.arange(PERIODS) >= first)))[table.owners()]
        added = documents["recent"][..., LOOKS] * growth
        documents["recent"][..., LOOKS] += added
        factors = 1 + added.sum(axis=1) / (exposure_of(prior, documents) + 1e-9)
        documents["shown"] *= np.maximum(factors, np.minimum(levels, 1)[table.owners(), 0])[:, None]


def advance(prior: Prior, table: Table, evidence: Evidence, start_ms: int) -> None:
    """Start a new period for each query that has none, or whose newest should have brought a click."""
    queries, expected = table.queries, table.documents["recent"][:, -1, LOOKS] * evidence.former[:, -1]
    due = (np.bincount(table.owners(), expected, len(queries)) >= 1) | ~has_periods(queries)
    likeliest = evidence.chances >= np.maximum(evidence.chances.max(axis=1, keepdims=True), UNLIKELY)
    spared = likeliest | (queries["starts_ms"] == queries["suspected_ms"][:, None])
    open_periods(prior, table, due & (queries["starts_ms"][:, -1] < start_ms), start_ms, evidence.likelihoods, spared)
