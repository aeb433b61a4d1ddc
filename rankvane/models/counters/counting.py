"""Fold logged decisions and rewards into counters.

Each search is counted for its query, and once more for its segment if it has one. A search with a filtered list is
counted for its view instead, and adds only to its query's raw totals.
"""

from typing import NamedTuple

import numpy as np

from rankvane.arrays import Flags, Floats, Ints, Keys, Records, locate, within_runs
from rankvane.contract.settings import DAY_S
from rankvane.models.batches import TrainingBatch
from rankvane.models.counters.codec import read_table
from rankvane.models.counters.lists import Lists
from rankvane.models.counters.repeats import mark_repeated_clicks, weigh
from rankvane.models.counters.robots import match_rewards
from rankvane.models.counters.segments import admitted
from rankvane.models.sharing.updates import make_updates, take_due
from rankvane.models.state import REWARDS, State
from rankvane.policies.counters.periods import CLICKS, LOOKS, record
from rankvane.policies.counters.positions import band_of
from rankvane.policies.counters.posterior import attraction, exposure_of, query_levels
from rankvane.policies.counters.rank_effect import rises
from rankvane.policies.counters.segments import FIRST_MIX, judge_segments
from rankvane.policies.counters.table import Table
from rankvane.policies.counters.tally import Candidates, CountedRewards, Impressions, tally
from rankvane.policies.counters.traffic import CountedClicks, CountedSearches
from rankvane.policies.counters.usual_list import follow_lists
from rankvane.records.log import PINNED, POSITION_BITS, VIEWS_FIELD, WEIGHTS_FIELD, EntryId, pinned_results

_WIDEST_HALF_LIFE_SEARCHES = 5000
# A weight of zero marks a robot's search, so a person's is never less than this.
_LEAST_WEIGHT = 1e-6
# Other queries are told when there is enough news, and a reward that comes late is as much as so many searches.
_SEARCHES_FOR_A_LATE_REWARD = 3


class _Copies(NamedTuple):
    """Where some searches or rewards are counted. The first copy of each is its query's."""

    originals: Ints
    owners: Ints
    """Indexes of the table's queries."""
    teaching: Flags
    primary: Ints
    """For each original, the copy that is its view's if it has one, and otherwise its query's."""


class Counting:
    """One batch being counted. Imported searches are not `live`: they have neither times nor whole lists."""

    def __init__(self, batch: TrainingBatch, state: State, live: bool = True) -> None:
        self._batch, self._state, self._live = batch, state, live
        decisions, rewards = batch.decisions, batch.rewards
        self._sizes = np.array([len(entry.decisions) for _, entry in batch.entries], int)
        self._times_ms = np.array([entry_id.ms for entry_id, _ in batch.entries], int).repeat(self._sizes)
        self._offsets = np.array([each.listing.offset for each in decisions], int)
        self._matched = match_rewards(batch)
        query_keys = np.array([each.listing.query_key for each in decisions], np.uint64)
        segments = np.array([each.listing.segment for each in decisions], np.uint64)
        if decisions:
            batch.repeats.age((int(self._times_ms[-1]) + batch.skew_ms) // 1000 // DAY_S)
            segments = admitted(segments, batch.summary.segments, int(self._times_ms[-1]) // 1000, batch.repeats)

        self._query_keys = np.append(query_keys, rewards["query"])
        self.table = read_table(state, np.unique(self._query_keys).tolist())
        self._lists, self._list_of = Lists.of(decisions, query_keys)
        first_pages = np.bincount(self._list_of, (self._offsets == 0) & live).astype(int)
        owners = self.table.queries["key"].searchsorted(query_keys[self._lists.latest])
        views = follow_lists(self.table.queries, owners, self._lists.documents, self._lists.sizes, first_pages)
        self._views = views[self._list_of]
        self._searches = self._copies(query_keys, segments, self._views)
        self._rewards = self._copies(rewards["query"], rewards["segment"], self._of_rewards(self._views, "views", 0))

    def count(self) -> Table:
        """Return the new counters. It also stores how the decisions were counted, and updates the summary."""
        batch, queries, searches, rewards = self._batch, self.table.queries, self._searches, self._rewards
        weights = weigh(batch, self._offsets, searches.owners[searches.primary], queries, each_offset=not self._live)
        batch.summary.weighted += float(weights.sum())
        weights[self._matched.crawled_searches] = 0
        listed = searches.teaching & (self._offsets[searches.originals] == 0) & self._live
        candidates, starts = self._lists.candidates(
            searches.owners, self._list_of[searches.originals], queries["key"], self._times_ms // 1000, listed
        )
        shown = _Shown.of(batch, searches, starts, self._offsets)
        sources, positions = np.divmod(batch.rewards["position"].astype(int), 1 << POSITION_BITS)
        earned = (sources != PINNED) & ~self._matched.crawled_rewards
        scales: Floats = np.ones(len(shown.searches))
        if self._live:
            weights, scales = self._judge(candidates, shown, weights, earned, sources)
            self._store(weights)
        reward_weights = self._of_rewards(weights, "weights", 1)
        batch.by_people = weights > 0, (reward_weights > 0) & ~self._matched.crawled_rewards
        self._count_searches(weights * (1 - queries["robots"][searches.owners[searches.primary]]))

        impressions = Impressions(shown.candidates, shown.positions, weights[shown.searches] * scales * shown.teaching)
        counted = CountedRewards(
            queries["key"][rewards.owners] ^ batch.rewards["document"][rewards.originals],
            positions[rewards.originals],
            batch.rewards["slot"][rewards.originals],
            batch.rewards["person"][rewards.originals],
            (reward_weights * earned)[rewards.originals] * rewards.teaching * ~self._outdated(),
        )
        stale_before = self._times_ms.max(initial=0) // 1000 - batch.surface.settings.retention_days * DAY_S
        table = tally(self.table, candidates, impressions, counted, stale_before)
        if self._live:
            self._record_periods(table, candidates, impressions, self._times_ms[shown.searches], counted)
        self._sum_up(table, shown.positions)
        self._share(table)
        return table

    def _outdated(self) -> Flags:
        """Say which copies of rewards are for a search from before their document's rate changed."""
        originals, table = self._rewards.originals, self.table
        changed_ms = table.queries["changed_ms"][self._rewards.owners[originals]]
        outdated: Flags = self._batch.rewards["ms"][originals].astype(int) < changed_ms
        if outdated.any():
            in_query = self._batch.rewards[originals[outdated]]
            outdated[outdated] = in_query["ms"] < table.rows(in_query["query"] ^ in_query["document"])["changed_ms"]
        return outdated

    def _record_periods(
        self, table: Table, candidates: Candidates, shown: Impressions, shown_ms: Ints, rewards: CountedRewards
    ) -> None:
        batch, at = self._batch, shown.candidates
        looks = shown.weights * batch.prior.bias_by_band[band_of(shown.positions)]
        record(table, LOOKS, candidates.owners[at], candidates.keys[at], shown_ms, looks)
        clicks, searched_ms = rewards.slots == 0, batch.rewards["ms"][self._rewards.originals].astype(int)
        record(
            table,
            CLICKS,
            *(each[clicks] for each in (self._rewards.owners, rewards.keys, searched_ms, rewards.weights)),
        )

    def _share(self, table: Table) -> None:
        """Add the queries that have grown to the batch's updates for the pools."""
        batch, queries, owners = self._batch, table.queries, self._rewards.owners[: len(self._batch.rewards)]
        mark_repeated_clicks(batch, table, queries["key"][owners])
        late = np.bincount(owners[self._matched.searches < 0], minlength=len(queries))
        queries["shared_searches"] = np.maximum(queries["shared_searches"] - _SEARCHES_FOR_A_LATE_REWARD * late, 0)
        in_use = np.isin(queries["key"], self._query_keys)
        if len(due := take_due(batch, queries, in_use, self._live)):
            usual = (self._views == 0) & ~np.array([each.erased for each in batch.decisions], bool)
            searches = self._lists.latest_searches(self._searches.owners, usual, due, 1 if self._live else 2)
            batch.profile_updates += make_updates(batch, table, due, searches)

    def _copies(self, keys: Keys, segments: Keys, views: Keys) -> _Copies:
        twice = np.flatnonzero(segments | views)
        second = (keys ^ np.where(views, views, segments))[twice]
        if len(unread := np.setdiff1d(second, self.table.queries["key"])):
            self.table += read_table(self._state, unread.tolist())
        owners = locate(self.table.queries["key"], np.append(keys, second))
        self.table.queries["segment"][owners[len(keys) :]] = np.where(views, 0, segments)[twice]
        primary = np.arange(len(keys))
        primary[views != 0] = len(keys) + np.flatnonzero(views[twice])
        return _Copies(
            np.append(np.arange(len(keys)), twice), owners, np.append(views == 0, np.ones(len(twice), bool)), primary
        )

    def _of_rewards(self, by_search: Records, name: str, default: int) -> Records:
        """Give each reward what its search has: in `by_search`, or in that field of an earlier `Counted`."""
        found: Records = np.append(by_search, np.array(default, by_search.dtype))[self._matched.searches]
        if earlier := self._batch.counted_earlier:
            for at, (ms, sequence, place) in enumerate(self._batch.rewards[["ms", "sequence", "decision"]].tolist()):
                if stored := getattr(earlier.get(EntryId(ms, sequence)), name, None):
                    found[at] = np.frombuffer(stored, by_search.dtype)[place]
        return found

    def _judge(
        self, candidates: Candidates, shown: "_Shown", weights: Floats, earned: Flags, sources: Ints
    ) -> tuple[Floats, Floats]:
        """Hold the clicks against the expected ones. Return each search's weight, and each impression's scale."""
        batch, table, prior, rewards = self._batch, self.table, self._batch.prior, self._batch.rewards
        documents, ranks = table.rows(candidates.keys[shown.candidates]), candidates.ranks[shown.candidates]
        own, first_page = table.queries[["phase", "level"]][candidates.owners[shown.candidates]], self._offsets == 0
        risen = rises(documents, ranks) * first_page[shown.searches]
        effect = np.exp(prior.rank_effect * risen)
        level = own["level"] * prior.for_value(candidates.log_values[shown.candidates])
        counts = exposure_of(prior, documents) / effect, documents["events"][:, 0]
        rates, _ = attraction(prior, ranks, own["phase"], level, documents, *counts)
        # A result that may have risen explains its own clicks, or they would be put down to the whole surface's level.
        rates += documents["doubt"] * np.maximum(documents["changed_rate"] - rates, 0)
        expected = rates * prior.bias_by_band[band_of(shown.positions)] * shown.primary

        # A click shows that clicks arrive, even if its search was counted while none did.
        clicked = np.flatnonzero(earned & (rewards["slot"] == 0))
        reward_weights, times_ms = self._of_rewards(weights, "weights", 1)[clicked], rewards["ms"][clicked].astype(int)
        owners, late = self._rewards.owners[self._rewards.primary[clicked]], self._matched.searches[clicked] < 0
        anonymous = np.array([not (each.user or each.session) for each in batch.decisions], bool)
        trust, scales = batch.summary.traffic.follow(
            table.queries,
            CountedSearches(
                self._searches.owners[self._searches.primary],
                self._times_ms,
                anonymous,
                weights > 0,
                np.bincount(shown.searches, expected, len(weights)).astype(float),
            ),
            CountedClicks(
                owners,
                times_ms,
                rewards["person"][clicked].max(axis=1, initial=0) == 0,
                reward_weights > 0,
                (batch.now_ms - times_ms) * late,
            ),
            batch.now_ms,
            batch.surface.click_window_ms,
        )
        weights = np.where(weights > 0, np.maximum(weights * trust, _LEAST_WEIGHT), 0).astype(np.float32)

        ranked = sources[clicked] - 1
        clicked_rises = rises(table.rows(table.queries["key"][owners] ^ rewards["document"][clicked]), ranked.clip(0))
        batch.summary.rank_effect.add(
            risen,
            expected / effect * (weights * scales)[shown.searches],
            clicked_rises * (ranked >= 0),
            self._of_rewards(weights, "weights", 1)[clicked],
        )
        return weights, scales[shown.searches] * effect

    def _store(self, weights: Floats) -> None:
        ends = self._sizes.cumsum()
        for name, values, unusual in (
            (WEIGHTS_FIELD, weights, weights < 1),
            (VIEWS_FIELD, self._views, self._views != 0),
        ):
            for at in np.unique(ends.searchsorted(np.flatnonzero(unusual), "right")).tolist():
                own = values[ends[at] - self._sizes[at] : ends[at]]
                self._state.put(f"{REWARDS}{self._batch.entries[at][0]}", {name: own.tobytes()})

    def _count_searches(self, weights: Floats) -> None:
        batch, queries, (originals, owners, teaching, _) = self._batch, self.table.queries, self._searches
        randomised = np.array([entry.policy.randomised for _, entry in batch.entries], bool).repeat(self._sizes)
        randomised &= np.array([not decision.holdout for decision in batch.decisions], bool)
        queries["searches"] += np.bincount(owners, weights[originals] * teaching, len(queries))
        queries["randomised"] += np.bincount(owners, (weights * randomised)[originals] * teaching, len(queries))
        queries["widest"] *= 0.5 ** (np.bincount(owners, minlength=len(queries)) / _WIDEST_HALF_LIFE_SEARCHES)

    def _sum_up(self, table: Table, positions: Ints) -> None:
        batch, summary = self._batch, self._batch.summary
        table.queries["level"] = query_levels(batch.prior, table)
        if table.queries["segment"].any():
            mix = np.array(summary.divergence_mix or FIRST_MIX)
            summary.divergence_mix = judge_segments(batch.prior, table, mix, len(batch.decisions)).tolist()
        clicks = int(np.count_nonzero(batch.rewards["slot"] == 0))
        summary.searches += len(batch.decisions)
        summary.clicks += clicks
        summary.conversions += len(batch.rewards) - clicks
        summary.deepest_position = int((positions + 1).max(initial=summary.deepest_position))


class _Shown(NamedTuple):
    """Each impression, once for each copy of its search."""

    searches: Ints
    candidates: Ints
    positions: Ints
    teaching: Flags
    """A pinned result was not chosen on its merits, and teaches nothing."""
    primary: Flags
    """Whether it teaches in its search's primary copy."""

    @classmethod
    def of(cls, batch: TrainingBatch, copies: _Copies, starts: Ints, offsets: Ints) -> "_Shown":
        counts = np.array([decision.shown_count for decision in batch.decisions], int)
        indexes = np.frombuffer(b"".join([entry.shown for _, entry in batch.entries]), np.uint16)
        copy = np.arange(len(starts)).repeat(counts[copies.originals])
        searches, places = copies.originals[copy], within_runs(counts[copies.originals])
        at = (counts.cumsum() - counts)[searches] + places
        teaching = copies.teaching[copy] & ~pinned_results(batch.decisions, indexes)[at]
        return cls(
            searches,
            starts[copy] + indexes[at],
            places + offsets[searches],
            teaching,
            teaching & (copies.primary[searches] == copy),
        )
