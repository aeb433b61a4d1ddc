"""Hand what spans shards to the first of them, and take it there."""

from rankvane.core.update import Closed
from rankvane.models.base import MAX_TRAINING_SEARCHES
from rankvane.models.registry import needs_of
from rankvane.records.log import Entry, Outcomes
from rankvane.records.profile import ProfileUpdate
from rankvane.records.summary import Summary
from rankvane.records.surface import Surface
from rankvane.store.state.outbox import Credit, Handover, Taken, take_handovers
from rankvane.store.state.progress import START, ShardProgress
from rankvane.store.state.reader import ShardReader
from rankvane.store.state.transaction import Transaction


def hand_over(
    transaction: Transaction,
    shard: Surface,
    summaries: tuple[Summary, Summary],
    settled: Closed,
    credit: Credit,
    updates: list[ProfileUpdate],
) -> None:
    """Leave for the first shard what it needs of this step. `summaries` are from before and after it."""
    before, after = summaries
    imported, for_models = after.imported - before.imported, _for_models(settled, shard)
    if imported or for_models or updates or credit.settled or before.evidence != after.evidence:
        transaction.hand_over(
            Handover(shard.shard, before.evidence, after.evidence, imported, for_models, credit, updates)
        )


def take(reader: ShardReader, progress: ShardProgress, summary: Summary) -> Taken:
    """Take the other shards' handovers, less whatever a shard sends again after a failover."""
    taken = take_handovers(reader.client, reader.surface, progress)
    for each in taken.handovers:
        settled_to, evidence = summary.others.get(each.shard, (START, (0, 0, 0)))
        each.settled = [(entry, outcomes) for entry, outcomes in each.settled if outcomes.entry > settled_to]
        each.credit.settled = [part for part in each.credit.settled if part[0] > settled_to]
        # Late conversions have no order but their count.
        if each.evidence_before[2] < evidence[2]:
            each.credit.late = {}
        entries = [*(outcomes.entry for _, outcomes in each.settled), *(part[0] for part in each.credit.settled)]
        searches, clicks, conversions = each.evidence
        summary.others[each.shard] = max(entries, default=settled_to), (searches, clicks, max(conversions, evidence[2]))
        summary.imported += each.imported
    return taken


def _for_models(settled: Closed, surface: Surface) -> list[tuple[Entry, Outcomes]]:
    """Return the decisions that the first shard's models need. Under heavy traffic it is a sample."""
    needs = needs_of(surface, "surface")
    if not needs.unclicked:
        return [pair for pair in settled if needs.settled and (pair[0].traces or not needs.traces)]
    return list(settled[:: sum(len(entry.decisions) for entry, _ in settled) // MAX_TRAINING_SEARCHES + 1])
