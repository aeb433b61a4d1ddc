"""What a confirmed change does to a query's counters: the results that changed keep only their counts since."""

import numpy as np

from rankvane.arrays import Flags, Floats, locate
from rankvane.event_detector.evidence import Evidence
from rankvane.policies.counters.periods import ANY_CHANGE, CLICKS, HINTED_CHANGE, LOOKS, whole_counts
from rankvane.policies.counters.posterior import query_levels
from rankvane.policies.counters.prior import Prior
from rankvane.policies.counters.table import SHIFTED, Table

# When some results have surely changed, these are the odds that more have.
_FURTHER_ODDS = 2


def is_as_hinted(table: Table, evidence: Evidence) -> bool:
    """Say whether some result of one query has changed to nearer its hint than its former rate."""
    hints, rates = table.documents["hint"].astype(float), evidence.doubts[:, 1]
    former = evidence.former[:, evidence.chances[0].argmax()]
    nearer = abs(np.sqrt(rates) - np.sqrt(hints)) < abs(np.sqrt(rates) - np.sqrt(former))
    return bool((_changed(evidence) & (hints > 0) & nearer).any())


def apply_change(prior: Prior, table: Table, evidence: Evidence, first: bool) -> Table:
    """Take the outdated counts out of a query and its segments, which follow it in `table`, and return them.

    `evidence` is of the query alone. An event can find more results that changed after its `first` ones.
    """
    outdated = Table(table.queries.copy(), table.documents.copy(), table.names)
    changed, period = _changed(evidence), int(evidence.chances[0].argmax())
    query, own = table.queries[0], table.documents[: len(changed)]
    # The searches that were put down to robots were people's after all.
    crowd = 1 + query["robot_looks"] / (own["recent"][..., LOOKS].sum(axis=0) + 1e-9)
    own["recent"][changed, period:, LOOKS] *= crowd[period:]
    own["recent"][changed, :period] = query["robot_looks"][period:] = 0
    kept = np.where(changed[:, None], own["recent"].sum(axis=1) / np.maximum(whole_counts(prior, own), 1e-9), 1)
    kept[:, CLICKS] = np.minimum(kept[:, CLICKS], 1)
    # The ones come last, where the -1 of a document that only a segment has points.
    in_query = table.documents["key"] ^ table.queries["key"][table.owners()] ^ query["key"]
    kept = np.vstack([kept, [1, 1]])[locate(own["key"], in_query)]
    _scale(table, kept)
    _scale(outdated, np.maximum(1 - kept, 0))
    outdated.documents["impressions"] = outdated.documents["clicks"] = table.documents["gain"] = 0

    # If some results have done as hinted, the others that have hints may yet. Otherwise the change may fade.
    if as_hinted := is_as_hinted(Table(table.queries[:1], own, []), evidence):
        own["hint"][changed] = 0
    else:
        former = evidence.former[:, period] * changed
        own["hint"] = former if first else np.where(own["hint"] > 0, own["hint"], former)
    own["own_rate"][changed], own["own_shape"][changed] = evidence.priors[changed].T
    own["before_change"] = own["before_restart"]
    query["odds"][: period + 1] = query["odds"][:, HINTED_CHANGE] = 0
    query["odds"][period, HINTED_CHANGE if as_hinted else ANY_CHANGE] = _FURTHER_ODDS
    own["changed_ms"][changed] = query["changed_ms"] = query["suspected_ms"] = query["starts_ms"][period]
    query["phase"] = SHIFTED if evidence.new_meanings[0] > 0.5 else query["phase"]
    query["level"], query["suspicion"] = query_levels(prior, table)[0], not as_hinted
    return outdated


def _changed(evidence: Evidence) -> Flags:
    """Mark the results that have probably changed, or else the likeliest."""
    doubts = evidence.doubts[:, 0]
    changed: Flags = (doubts > 0.5) | (np.arange(len(doubts)) == (doubts.argmax() if len(doubts) else 0))
    return changed


def _scale(table: Table, shares: Floats) -> None:
    """Multiply each document's weighted looks and rewards by its two shares."""
    table.documents["shown"] *= shares[:, [LOOKS]]
    for column in "clicked", "events":
        table.documents[column] *= shares[:, [CLICKS]]
