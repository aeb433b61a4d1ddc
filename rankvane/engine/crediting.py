"""Add settled searches, and conversions that come later, to the results of experiments."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import msgspec
import numpy as np

from rankvane.arrays import Floats
from rankvane.experiments.design import Rewards
from rankvane.interleaving.team_draft import NOBODY
from rankvane.store.commit import Commit
from rankvane.store.experiment import Experiment
from rankvane.store.ledger import Ledger
from rankvane.store.records import INTERLEAVED, MISSING_RANKING, Credited, Details, Entry, Outcomes, Visit
from rankvane.store.results import read_results
from rankvane.store.surface import Surface

# What Redis takes for a field of a hash, beside its value.
_PERSON_BYTES = 72
_NOBODY = np.float32(NOBODY).tobytes()


class _Gathered:
    """The searches of one experiment. A late conversion enters its search twice: as it is, and minus as it was."""

    def __init__(self) -> None:
        self.people: list[bytes] = []
        self.arms: list[int] = []
        self.new: list[int] = []
        self.signs: list[int] = []
        self.rewards: list[tuple[int, int, int, float, float]] = []
        self.missing_ranking = self.uncontested = 0

    def add(self, people: Sequence[bytes], arm: int, new: bool, sign: int) -> int:
        """Returns the row of the first."""
        first, count = len(self.people), len(people)
        self.people += people
        self.arms += [max(arm, 0)] * count
        self.new += [new] * count
        self.signs += [sign] * count
        return first

    def reward(self, row: int, visit: Visit, slot: int, details: Details) -> None:
        position, value = details.position, details.value or 0
        owner = memoryview(visit.owners).cast("f")[position - visit.offset] if visit.owners else 0
        self.rewards.append((row, slot, position, value, owner))


class Crediting(NamedTuple):
    ledger: Ledger
    commit: Commit
    surface: Surface
    most_bytes: float
    """For each experiment's people."""

    def run(self, closed: Iterable[tuple[Entry, Outcomes]], late: Iterable[Outcomes]) -> None:
        gathered: defaultdict[int, _Gathered] = defaultdict(_Gathered)
        for entry, outcomes in closed:
            if entry.trial and entry.trial.arm == MISSING_RANKING:
                gathered[entry.trial.number].missing_ranking += len(entry.decisions)
            elif entry.trial:
                self._settle(entry, outcomes, gathered[entry.trial.number])
        for outcomes in late:
            if outcomes.credited:
                credited = msgspec.msgpack.decode(outcomes.credited, type=Credited)
                self._revise(credited, outcomes, gathered[credited.number])
        for experiment in self.surface.experiments:
            if experiment.number in gathered:
                self._total(experiment, gathered[experiment.number])

    def _settle(self, entry: Entry, outcomes: Outcomes, gathered: _Gathered) -> None:
        assert entry.trial
        decisions, (number, arm, owners) = entry.decisions, entry.trial
        people = [decision.user or decision.session for decision in decisions]
        first = gathered.add(people, arm, True, 1)
        starts = [0, *accumulate(4 * decision.shown_count for decision in decisions)]
        if arm == INTERLEAVED:
            gathered.uncontested += sum(owners[a:b] == _NOBODY * ((b - a) // 4) for a, b in pairwise(starts))
        if not outcomes.events:
            return
        visits = {
            place: Visit(people[place], decisions[place].offset, owners[starts[place] : starts[place + 1]])
            for place, _, _ in outcomes.events
        }
        for (place, _, slot), details in zip(outcomes.events, outcomes.details(), strict=True):
            gathered.reward(first + place, visits[place], slot, details)
        self._remember(Credited(number, arm, visits, outcomes.events), outcomes)

    def _revise(self, credited: Credited, outcomes: Outcomes, gathered: _Gathered) -> None:
        known = set(credited.events)
        for place in {event[0] for event in outcomes.events if event not in known} & credited.visits.keys():
            visit = credited.visits[place]
            now, before = (gathered.add([visit.person], credited.arm, False, sign) for sign in (1, -1))
            for event, details in zip(outcomes.events, outcomes.details(), strict=True):
                for row in (now, before) if event in known else (now,):
                    if event[0] == place:
                        gathered.reward(row, visit, event[2], details)
        credited.events = outcomes.events
        self._remember(credited, outcomes)

    def _remember(self, credited: Credited, outcomes: Outcomes) -> None:
        if window_ms := self.surface.conversion_window_ms:
            self.commit.keep_credited(outcomes.entry, credited, window_ms)

    def _total(self, experiment: Experiment, gathered: _Gathered) -> None:
        results = read_results(self.ledger.link, experiment, [self.surface.name])
        results.missing_ranking += gathered.missing_ranking
        results.uncontested += gathered.uncontested
        rows, slots, positions, values, owners = np.array(gathered.rewards, float).reshape(-1, 5).T
        rewards = Rewards(rows.astype(int), slots.astype(int), positions.astype(int), values, owners)
        outcomes = experiment.design.outcomes(len(gathered.people), rewards) * np.array(gathered.signs)[:, None]

        keys = np.frombuffer(b"".join(gathered.people), np.uint64)
        people, firsts, whose = np.unique(keys, return_index=True, return_inverse=True)
        before = self.ledger.read_people(experiment.number, people, 1 + outcomes.shape[1])
        after: Floats = before.copy()
        np.add.at(after, whose, np.column_stack([gathered.new, outcomes]))
        # Whether there is room does not depend on the arm, so turning people away biases nothing.
        room = self.most_bytes / (_PERSON_BYTES + after.itemsize * after.shape[1]) - sum(
            t.people for t in results.totals
        )
        newcomers = (before[:, 0] == 0) & (after[:, 0] > 0)
        kept = (before[:, 0] > 0) | (newcomers & (newcomers.cumsum() <= room))
        results.turned_away += int(after[~kept, 0].sum())
        arms = np.array(gathered.arms, int)[firsts]
        for arm, totals in enumerate(results.totals):
            totals.revise(before[kept & (arms == arm)], after[kept & (arms == arm)], experiment.design.cap)
        self.commit.store_results(self.surface.name, experiment.number, results, people[kept], after[kept])
