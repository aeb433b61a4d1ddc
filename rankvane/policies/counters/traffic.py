"""What a shard knows of its traffic as a whole: how it is clicked, how late clicks come, and how much is not human."""

from typing import NamedTuple

import msgspec
import numpy as np

from rankvane.arrays import Flags, Floats, Ints, Records
from rankvane.policies.counters import dilution
from rankvane.policies.counters.click_level import ClickLevel

# Until a shard has this many clicks its expectations mean little, and only this least rate for a search is assumed.
_YOUNG_CLICKS, _LEAST_RATE = 100, 0.02
_LATENESS_CLICKS = 50
# Below this share of the usual level, what few clicks there are may be strays, and teach less.
_COLLAPSED = 0.25
# A dominant query cannot be told from its surface. It learns as usual unless clicks stop, and then at a trickle.
_STOPPED, _TRICKLE = 0.02, 0.05
# Searches that name nobody are taken for a crawler's if they are surely clicked this many times as much as the others.
_TOO_EAGER, _EAGER_POWER = 1.3, 12
_CREDIBLE_CLICKS = 5
_USUAL_HALF_LIFE_MS = 86_400_000
_RECENT_SEARCHES = 2000
# Unequal weights make a sum noisier than a count, so they are scaled to a mean of less than 1.
_SAY_MARGIN = 1.3


class CountedSearches(NamedTuple):
    """Searches that are being counted. `queries` are indexes into a table's."""

    queries: Ints
    times_ms: Ints
    anonymous: Flags
    by_people: Flags
    expected: Floats
    """How many clicks the counters expect of each."""


class CountedClicks(NamedTuple):
    """Clicks that are being counted, with the times of their searches."""

    queries: Ints
    times_ms: Ints
    anonymous: Flags
    by_people: Flags
    lateness_ms: Ints
    """Zero for one that was there when its search was counted."""


class TrafficState(msgspec.Struct):
    """One shard's click levels, the lateness of its clicks, and its share of robots."""

    named: ClickLevel = msgspec.field(default_factory=ClickLevel)
    anonymous: ClickLevel = msgspec.field(default_factory=ClickLevel)
    """Searches with neither user nor session have a level of their own, since most crawlers are among them."""
    young: bool = True
    mean_say: float = 1
    lateness_ms: float = 300
    lateness_clicks: float = 1
    searches: float = 0
    """All that people have made."""
    recent: float = 0
    recent_robots: float = 0
    clicked_ms: int = 0

    @property
    def clicks(self) -> float:
        return self.named.total_clicks + self.anonymous.total_clicks

    @property
    def click_level(self) -> float:
        """Recent clicks over the usual, in the group that has had most."""
        main = max(self.named, self.anonymous, key=lambda each: (each.total_clicks, sum(each.expected)))
        return main.level / main.usual

    @property
    def collapsed(self) -> bool:
        return self.click_level < _COLLAPSED

    @property
    def robot_share(self) -> float:
        return self.recent_robots / self.recent if self.recent else 0

    @property
    def anonymous_people(self) -> float:
        """The share of searches that name nobody which seem to be people's, judged against the named ones."""
        if self.named.total_clicks < _CREDIBLE_CLICKS:
            return 1
        # When everybody's clicks stop, the named level is no measure.
        return min(1 if self.collapsed else self.anonymous.level / self.named.level, self._not_eager)

    @property
    def anonymous_are_credible(self) -> bool:
        """Whether a rise in searches that name nobody may be taken for a rise in interest."""
        clicked = self.anonymous.total_clicks >= _CREDIBLE_CLICKS or self.named.total_clicks < _CREDIBLE_CLICKS
        return clicked and self.anonymous_people > 0.5

    @property
    def _not_eager(self) -> float:
        """1, unless searches that name nobody are clicked far more than people's are, or usually were."""
        named = max(self.named.bounds()[1], self.named.usual)
        return float(max(self.anonymous.bounds()[0] / named / _TOO_EAGER, 1) ** -_EAGER_POWER)

    def follow(
        self, queries: Records, searches: CountedSearches, clicks: CountedClicks, now_ms: int, window_ms: int
    ) -> tuple[Floats, Floats]:
        """Take in a batch. Return how far each search is to be trusted, and what its impressions are multiplied by."""
        self.lateness_clicks = min(self.lateness_clicks, _LATENESS_CLICKS) + len(clicks.by_people)
        self.lateness_ms += float((clicks.lateness_ms - self.lateness_ms).sum()) / self.lateness_clicks
        prompt = bool(self.arrived(searches.times_ms.max(initial=0, keepdims=True), now_ms, window_ms)[0] >= 0.5)
        shares = self._people_by_query(queries, searches, clicks, prompt)[searches.queries]
        self._revise_levels(queries, searches._replace(expected=searches.expected * shares), clicks, now_ms, window_ms)

        human = searches.by_people * np.where(searches.anonymous, self.anonymous_people, 1) * shares
        kept = float(np.exp(-len(human) / _RECENT_SEARCHES))
        self.recent = self.recent * kept + len(human)
        self.recent_robots = self.recent_robots * kept + float((1 - human).sum())

        level, usual = self._levels(searches), np.where(searches.anonymous, self.anonymous.usual, self.named.usual)
        # Robots on other queries lower the level and this query's share of the traffic alike.
        falls = np.maximum(dilution.surge(queries)[searches.queries], level / usual)
        level = np.where(falls < 0.5, level / falls, level)
        trust = np.minimum(level / usual / _COLLAPSED, 1) * (bool(self.clicks) or not prompt)
        alone = dilution.is_dominant(queries)[searches.queries] & ~(searches.anonymous & (self.anonymous_people < 1))
        trust, level = np.where(alone, np.where(level < _STOPPED, _TRICKLE, 1), trust), np.where(alone, 1, level)
        # Clicks may yet come for the first searches, but their misses would be wrong if none do.
        level = level if self.clicks else level * _TRICKLE
        return trust * np.where(searches.anonymous, self._not_eager, 1), level * shares

    def _levels(self, searches: CountedSearches) -> Floats:
        return np.where(searches.anonymous, self.anonymous.level, self.named.level)

    def _people_by_query(
        self, queries: Records, searches: CountedSearches, clicks: CountedClicks, prompt: bool
    ) -> Floats:
        """Return the share of each query's searches that people made."""

        def by_query(indexes: Ints, values: Floats | Flags) -> Floats:
            return np.bincount(indexes, values, len(queries)).astype(float)

        people = searches.by_people * np.where(searches.anonymous, self.anonymous_people, 1)
        self.searches += float(people @ (1 - queries["robots"][searches.queries]))
        due = by_query(searches.queries, searches.by_people * searches.expected * self._levels(searches))
        counted = by_query(searches.queries, people), due, by_query(clicks.queries, clicks.by_people)
        return dilution.follow(queries, self.searches, *counted, prompt)

    def _revise_levels(
        self, queries: Records, searches: CountedSearches, clicks: CountedClicks, now_ms: int, window_ms: int
    ) -> None:
        if self.young and self.clicks >= _YOUNG_CLICKS:
            self.young = False
            for group in self.named, self.anonymous:
                group.ends_ms, group.expected, group.clicks = [], [], []
        expected = np.minimum(searches.expected, _LEAST_RATE) if self.young else searches.expected
        say = dilution.say_in_level(queries)
        self.mean_say += float((say[searches.queries] - self.mean_say).sum()) / (len(expected) + _RECENT_SEARCHES / 10)
        say /= min(_SAY_MARGIN * self.mean_say, 1)
        expected = expected * searches.by_people * say[searches.queries]
        forgetting = 1 - 0.5 ** (min(now_ms - self.clicked_ms, window_ms) / _USUAL_HALF_LIFE_MS)
        for anonymous, group in enumerate((self.named, self.anonymous)):
            own, their = searches.anonymous == anonymous, clicks.anonymous == anonymous
            if own.any():
                group.add_searches(int(searches.times_ms.max()), float(expected @ own))
            if group.ends_ms and (own.any() or their.any()):
                group.add_clicks(clicks.times_ms[their], (clicks.by_people * say[clicks.queries])[their])
                group.revise(self.arrived(np.array(group.ends_ms), now_ms, window_ms))
                group.level = min(group.level, 1) if self.young else group.level
            if their.any():
                # The first expectations are rough, so at first the usual level is a plain mean over the clicks.
                newest = np.count_nonzero(their) / max(group.total_clicks, _YOUNG_CLICKS)
                group.usual += (group.level - group.usual) * min(max(forgetting, float(newest)), 1)
        self.clicked_ms = now_ms if len(clicks.by_people) else self.clicked_ms

    def arrived(self, searched_ms: Ints, now_ms: int, window_ms: int) -> Floats:
        """Return the share of clicks that has surely come for searches of these times, by Markov's inequality."""
        age_ms = np.maximum(now_ms - searched_ms, 1)
        arrived: Floats = np.where(age_ms >= window_ms, 1, np.maximum(1 - 1.5 * self.lateness_ms / age_ms, 0))
        return arrived
