"""Run an experiment on simulated searches, with the server's own interleaving and statistics."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from rankvane.arrays import Floats, Ints
from rankvane.contract.messages import CLICK
from rankvane.experiments.design import Design, Method, Rewards
from rankvane.experiments.standings import Standings
from rankvane.experiments.totals import Totals, add_searches
from rankvane.interleaving.mixing import interleave
from rankvane.simulation.users import User, expected_clicks

SHOWN = 10


class Searches(NamedTuple):
    """Simulated searches, one a row, padded on the right with candidates that nobody clicks."""

    orders: Ints
    """One layer an arm."""
    attraction: Floats
    sizes: Ints

    def take(self, rows: Ints, eagerness: Floats) -> "Searches":
        attraction = np.minimum(self.attraction[rows] * eagerness[:, None], 1)
        return Searches(self.orders[:, rows], attraction, self.sizes[rows])

    def clicks(self, user: User) -> Floats:
        """Return the clicks that an average search is expected to get under each arm."""
        pages = (np.take_along_axis(self.attraction, order[:, :SHOWN], 1) for order in self.orders)
        return np.array([expected_clicks(user, page).mean() for page in pages])


def run_trial(
    method: Method,
    people: Ints,
    searches_at: Callable[[slice], Searches],
    looks: Iterable[int],
    user: User,
    rng: np.random.Generator,
) -> Iterator[Standings]:
    """Yield the standings of two arms after each number of searches in `looks`."""
    design, arms = Design(method, 2, (CLICK,)), rng.integers(2, size=people.max() + 1) * (method == "ab")
    rows = np.zeros((len(arms), 1 + len(design.measures)))
    totals, start = [Totals() for _ in range(2 if method == "ab" else 1)], 0
    for end in looks:
        who, searches, start = people[start:end], searches_at(slice(start, end)), end
        shown, owners = _pages(method, searches, arms[who], rng)
        attraction = np.take_along_axis(searches.attraction, shown, 1)
        clicked, positions = (user.click(attraction, rng) & (np.arange(SHOWN) < searches.sizes[:, None])).nonzero()
        slots, values = np.zeros_like(clicked), np.zeros(len(clicked))
        rewards = Rewards(clicked, slots, positions, values, owners[clicked, positions])
        touched, whose = np.unique(who, return_inverse=True)
        outcomes = np.column_stack([np.ones(len(who)), design.outcomes(len(who), rewards)])
        rows[touched] = add_searches(totals, rows[touched], arms[touched], whose, outcomes, design.cap)
        yield Standings(design, totals, (0, 1))


def _pages(method: Method, searches: Searches, arms: Ints, rng: np.random.Generator) -> tuple[Ints, Floats]:
    count = len(arms)
    if method == "ab":
        return searches.orders[arms, np.arange(count), :SHOWN], np.zeros((count, SHOWN))
    places, seeds = np.minimum(searches.sizes, SHOWN).tolist(), rng.integers(2**64, size=count, dtype=np.uint64)
    mixed = interleave(method, searches.orders, np.tile(searches.sizes, (2, 1)), places, seeds)
    shown, owners = (np.array([[*row, *[0] * (SHOWN - len(row))] for row in rows]) for rows in mixed)
    return shown, owners.astype(float)
