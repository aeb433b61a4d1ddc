"""A small simulated shop whose queries' click rates a test sets as it goes."""

import itertools

import numpy as np

from rankvane.contract.messages import SelectRequest
from rankvane.contract.settings import Events
from rankvane.event_detector.events import Labelling
from rankvane.models.counters.codec import read_table
from tests.support.simulated import offline

OLD, NEW = [0.1, 0.5, *[0.05] * 8], [0.1, 0.1, *[0.05] * 7, 0.6]


class Shop:
    """One result is shown, and a round is a second. Queries with the same first word have the same results."""

    def __init__(self, mode, policy="thompson", queries=("chrome",), bucket_s=1, round_s=1, **settings):
        self.offline = offline(policy, {"events": Events(mode, bucket_s), **settings})
        self.queries, self.now_s, self.round_s = queries, 0, round_s
        self.rng, self.users = np.random.default_rng(0), itertools.count(1)

    def play(self, rounds, rates, searches=30, surging=None, changed=None, late_s=0, **request):
        """Return the share of the last round's searches that showed each document.

        `searches` may be by query. `changed` has other rates for some first words. Half of the clicks
        are up to `late_s` late.
        """
        by_query = searches if isinstance(searches, dict) else dict.fromkeys(self.queries, searches)
        self.clicks, shown = 0, []
        for _ in range(rounds):
            self.now_s += self.round_s
            counts = [
                int(count * (6 if each == surging else 1) + self.rng.random()) for each, count in by_query.items()
            ]
            queries = np.repeat(list(by_query), counts).tolist()
            requests = [self.request(each, user=next(self.users), **request) for each in queries]
            shown = [index for [index] in self.offline.select(requests, self.now_s)]
            chances = [(changed or {}).get(each.split()[0], rates)[at] for each, at in zip(queries, shown, strict=True)]
            self.clicks += sum(chances)
            for search in np.flatnonzero(self.rng.random(len(shown)) < chances).tolist():
                self.offline.reward(search, shown[search], after_s=late_s * max(2 * self.rng.random() - 1, 0))
        return np.bincount(shown, minlength=10) / max(len(shown), 1)

    def request(self, query, **fields):
        return SelectRequest([f"{query.split()[0]}{at}" for at in range(10)], query, 1, **fields)

    def best(self, query="chrome"):
        return self.offline.select([self.request(query)], self.now_s + 0.001, explore=False)[0][0]

    def announce(self, query="chrome"):
        self.offline.announce(query, self.now_s + 0.5)

    def label(self, number, label):
        self.offline._commands.append(Labelling(number, label))

    def events(self, query=None):
        events = self.offline.detector.event_log.events.values()
        return [(each.cause, each.state) for each in events if query in (None, each.query)]

    def counters(self, query="chrome"):
        self.best(query)
        return read_table(self.offline.state, [self.offline._keyring.query_key(query)])
