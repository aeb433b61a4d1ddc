"""Add settled searches, and conversions that come later, to the results of experiments."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise

import msgspec
import numpy as np

from rankvane.experiments.design import Rewards
from rankvane.experiments.totals import add_searches
from rankvane.interleaving.team_draft import NOBODY
from rankvane.records.experiment import Experiment
from rankvane.records.log import (
    ERASED_PERSON,
    INTERLEAVED,
    MISSING_RANKING,
    Credited,
    Details,
    Entry,
    EntryId,
    Outcomes,
    Visit,
)
from rankvane.records.surface import Surface
from rankvane.store.state.experiment_results import read_results
from rankvane.store.state.outbox import Credit, Gathered
from rankvane.store.state.reader import ShardReader
from rankvane.store.state.transaction import Transaction

# What Redis takes for a field of a hash, beside its value.
_PERSON_BYTES = 72
_NOBODY = np.float32(NOBODY).tobytes()


def gather_credit(
    closed: Iterable[tuple[Entry, Outcomes]], late: Iterable[Outcomes], transaction: Transaction, surface: Surface
) -> Credit:
    """Collect a step's outcomes for experiments, and store what late conversions will need."""
    credit = Credit()
    remembered: dict[EntryId, Credited] = {}
    for entry, outcomes in closed:
        if entry.trial:
            credit.settled.append((outcomes.entry, entry.trial.number, gathered := Gathered()))
            if entry.trial.arm == MISSING_RANKING:
                gathered.missing_ranking = len(entry.decisions)
            elif credited := _settle(entry, outcomes, gathered):
                remembered[outcomes.entry] = credited
    for outcomes in late:
        if outcomes.credited:
            credited = remembered[outcomes.entry] = msgspec.msgpack.decode(outcomes.credited, type=Credited)
            _revise(credited, outcomes, credit.late.setdefault(credited.number, Gathered()))
    for entry_id, credited in remembered.items() if surface.conversion_window_ms else ():
        transaction.keep_credited(entry_id, credited)
    return credit


def total_credit(credits: Sequence[Credit], reader: ShardReader, transaction: Transaction, most_bytes: float) -> None:
    """Add the credits to each experiment's results. Its people's rows may take up `most_bytes`."""
    gathered: defaultdict[int, Gathered] = defaultdict(Gathered)
    for credit in credits:
        for number, part in (*(each[1:] for each in credit.settled), *credit.late.items()):
            gathered[number].extend(part)
    for experiment in reader.surface.experiments:
        if experiment.number in gathered:
            _total(experiment, gathered[experiment.number], reader, transaction, most_bytes)


def _add(gathered: Gathered, people: Sequence[bytes], arm: int, new: bool, sign: int) -> int:
    """Add a search for each person, and return the row of the first."""
    first, count = len(gathered.people), len(people)
    gathered.people += people
    gathered.arms += [max(arm, 0)] * count
    gathered.new += [int(new)] * count
    gathered.signs += [sign] * count
    return first


def _reward(gathered: Gathered, row: int, visit: Visit, slot: int, details: Details) -> None:
    position, value = details.position, details.value or 0
    owner = memoryview(visit.owners).cast("f")[position - visit.offset] if visit.owners else 0
    gathered.rewards.append((row, slot, position, value, owner))


def _settle(entry: Entry, outcomes: Outcomes, gathered: Gathered) -> Credited | None:
    assert entry.trial
    decisions, (number, arm, owners) = entry.decisions, entry.trial
    people = [decision.user or decision.session or ERASED_PERSON for decision in decisions]
    first = _add(gathered, people, arm, True, 1)
    starts = [0, *accumulate(4 * decision.shown_count for decision in decisions)]
    if arm == INTERLEAVED:
        gathered.uncontested += sum(owners[a:b] == _NOBODY * ((b - a) // 4) for a, b in pairwise(starts))
    if not outcomes.events:
        return None
    visits = {
        place: Visit(people[place], decisions[place].offset, owners[starts[place] : starts[place + 1]])
        for place, _, _ in outcomes.events
    }
    for (place, _, slot), details in zip(outcomes.events, outcomes.details(), strict=True):
        _reward(gathered, first + place, visits[place], slot, details)
    return Credited(number, arm, visits, outcomes.events)


def _revise(credited: Credited, outcomes: Outcomes, gathered: Gathered) -> None:
    known = set(credited.events)
    for place in {event[0] for event in outcomes.events if event not in known} & credited.visits.keys():
        visit = credited.visits[place]
        now, before = (_add(gathered, [visit.person], credited.arm, False, sign) for sign in (1, -1))
        for event, details in zip(outcomes.events, outcomes.details(), strict=True):
            for row in (now, before) if event in known else (now,):
                if event[0] == place:
                    _reward(gathered, row, visit, event[2], details)
    credited.events = outcomes.events


def _total(
    experiment: Experiment, gathered: Gathered, reader: ShardReader, transaction: Transaction, most_bytes: float
) -> None:
    results = read_results(reader.client, experiment, [reader.surface.name])
    results.missing_ranking += gathered.missing_ranking
    results.uncontested += gathered.uncontested
    rows, slots, positions, values, owners = np.array(gathered.rewards, float).reshape(-1, 5).T
    rewards = Rewards(rows.astype(int), slots.astype(int), positions.astype(int), values, owners)
    outcomes = experiment.design.outcomes(len(gathered.people), rewards) * np.array(gathered.signs)[:, None]

    keys = np.frombuffer(b"".join(gathered.people), np.uint64)
    people, firsts, whose = np.unique(keys, return_index=True, return_inverse=True)
    before = reader.read_people(experiment.number, people, 1 + outcomes.shape[1])
    # Whether there is room does not depend on the arm, so turning people away biases nothing.
    room = most_bytes / (_PERSON_BYTES + before.itemsize * before.shape[1]) - sum(t.people for t in results.totals)
    searches = np.bincount(whose, gathered.new, len(people)) * (people != 0)
    newcomers = (before[:, 0] == 0) & (searches > 0)
    kept = (before[:, 0] > 0) | (newcomers & (newcomers.cumsum() <= room))
    results.turned_away += int(searches[~kept].sum())
    rows, arms = np.column_stack([gathered.new, outcomes]), np.where(kept, np.array(gathered.arms, int)[firsts], -1)
    after = add_searches(results.totals, before, arms, whose, rows, experiment.design.cap)
    transaction.store_results(reader.surface.name, experiment.number, results, people[kept], after[kept])
