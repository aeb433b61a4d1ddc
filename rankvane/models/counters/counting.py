"""Fold logged decisions and rewards into counters."""

from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np

from rankvane.arrays import Floats, Ints, Keys, Records, text_keys, within_runs
from rankvane.contract.settings import DAY_S
from rankvane.models.batches import TrainingBatch
from rankvane.models.counters.codec import read_table
from rankvane.models.counters.repeats import weigh
from rankvane.models.counters.segments import admitted
from rankvane.models.state import REWARDS, State
from rankvane.policies.counters.posterior import query_levels
from rankvane.policies.counters.segments import FIRST_MIX, judge_segments
from rankvane.policies.counters.table import SHIFTED, TESTING, Table
from rankvane.policies.counters.tally import Candidates, CountedRewards, Impressions, tally
from rankvane.records.log import WEIGHTS_FIELD, Entry, EntryId, Listing, unpack_ids

_WIDEST_HALF_LIFE_SEARCHES = 5000


def count(batch: TrainingBatch, state: State) -> Table:
    """Return the new counters of the batch's queries. It also stores the decisions' weights and updates the summary."""
    entries, rewards, surface, prior, summary = batch.entries, batch.rewards, batch.surface, batch.prior, batch.summary
    repeats = batch.repeats
    decisions = [decision for _, entry in entries for decision in entry.decisions]
    listings = [decision.listing for decision in decisions]
    entry_sizes = np.array([len(entry.decisions) for _, entry in entries], int)
    times_ms = np.array([entry_id.ms for entry_id, _ in entries], int).repeat(entry_sizes)
    times = times_ms // 1000
    offsets = np.array([listing.offset for listing in listings], int)
    segments = np.array([listing.segment for listing in listings], np.uint64)
    if decisions:
        repeats.age((int(times_ms[-1]) + batch.skew_ms) // 1000 // DAY_S)
        segments = admitted(segments, summary.segments, int(times[-1]), repeats)

    # A search or a reward is counted once for its query and, if it has one, once more for its segment.
    searches, search_segments = _with_segments(segments)
    query_keys = np.array([listing.query_key for listing in listings], np.uint64)
    search_keys = batch.counter_keys(query_keys, times_ms)[searches] ^ search_segments
    rewarded, reward_segments = _with_segments(rewards["segment"])
    reward_keys = batch.counter_keys(rewards["query"], rewards["ms"].astype(int))[rewarded] ^ reward_segments
    distinct, owners = np.unique(np.concatenate([search_keys, reward_keys]), return_inverse=True)
    owners = owners[: len(searches)]
    table = read_table(state, distinct.tolist())
    table.queries["segment"][owners] = search_segments
    # Counters that went between a surface and a lane in mid-test have left their verdict behind.
    testing = np.array(batch.testing, np.uint64)
    table.queries["phase"][(table.queries["phase"] == TESTING) & ~np.isin(distinct, testing)] = SHIFTED

    weights = weigh(decisions, offsets, owners[: len(decisions)], table.queries, surface.name, summary, repeats)
    randomised = np.array([entry.policy.randomised for _, entry in entries], bool).repeat(entry_sizes)
    randomised &= np.array([not decision.holdout for decision in decisions], bool)
    table.queries["searches"] += np.bincount(owners, weights[searches], len(distinct))
    table.queries["randomised"] += np.bincount(owners, (weights * randomised)[searches], len(distinct))
    table.queries["widest"] *= 0.5 ** (np.bincount(owners, minlength=len(distinct)) / _WIDEST_HALF_LIFE_SEARCHES)
    discounts = _discounts(entries, entry_sizes, weights)
    for entry_id, packed in discounts.items():
        state.put(f"{REWARDS}{entry_id}", {WEIGHTS_FIELD: packed})

    candidates, starts = _candidates([listings[at] for at in searches.tolist()], owners, distinct, times[searches])
    counts = np.array([decision.shown_count for decision in decisions], int)
    firsts, counts = (counts.cumsum() - counts)[searches], counts[searches]
    places = within_runs(counts)
    shown = np.frombuffer(b"".join([entry.shown for _, entry in entries]), np.uint16)[firsts.repeat(counts) + places]
    positions = places + offsets[searches].repeat(counts)
    table = tally(
        table,
        candidates,
        Impressions(starts.repeat(counts) + shown, positions, weights[searches].repeat(counts)),
        CountedRewards(
            reward_keys ^ rewards["document"][rewarded],
            rewards["position"][rewarded],
            rewards["slot"][rewarded],
            rewards["person"][rewarded],
            _reward_weights(rewards, {**batch.earlier_weights, **discounts})[rewarded],
        ),
        stale_before=times.max(initial=0) - surface.settings.retention_days * DAY_S,
    )
    table.queries["level"] = query_levels(prior, table)
    if table.queries["segment"].any():
        mix = np.array(summary.divergence_mix or FIRST_MIX)
        summary.divergence_mix = judge_segments(prior, table, mix, len(decisions)).tolist()

    summary.searches += len(decisions)
    summary.weighted += float(weights.sum())
    clicks = rewards[rewards["slot"] == 0]
    summary.clicks += len(clicks)
    summary.conversions += len(rewards) - len(clicks)
    summary.deepest_position = int((positions + 1).max(initial=summary.deepest_position))
    return table


def _with_segments(segments: Keys) -> tuple[Ints, Keys]:
    """Every index with segment zero, then those that have a segment with it."""
    segmented = np.flatnonzero(segments)
    return np.append(np.arange(len(segments)), segmented), np.append(np.zeros_like(segments), segments[segmented])


def _candidates(listings: list[Listing], owners: Ints, keys: Keys, times: Ints) -> tuple[Candidates, Ints]:
    """The candidates of each distinct list, and where among them each search's own begin."""
    lists = [(owner, offset, ids) for owner, (_, offset, ids, _) in zip(owners.tolist(), listings, strict=True)]
    latest = {each: index for index, each in enumerate(lists)}
    chosen = sorted(latest.values())
    unpacked = [unpack_ids(lists[index][2]) for index in chosen]
    names, sizes = list(chain.from_iterable(unpacked)), np.array(list(map(len, unpacked)), int)
    offsets = np.array([lists[index][1] for index in chosen], int)
    candidates = Candidates(
        owners[chosen].repeat(sizes),
        text_keys(names) ^ keys[owners[chosen]].repeat(sizes),
        names,
        within_runs(sizes) + offsets.repeat(sizes),
        times[chosen].repeat(sizes),
        (sizes + offsets).repeat(sizes),
    )
    starts = np.zeros(len(lists), int)
    starts[chosen] = sizes.cumsum() - sizes
    return candidates, starts[[latest[each] for each in lists]]


def _discounts(entries: Sequence[tuple[EntryId, Entry]], sizes: Ints, weights: Floats) -> dict[EntryId, bytes]:
    ends = sizes.cumsum()
    discounted = np.unique(ends.searchsorted(np.flatnonzero(weights < 1), "right")).tolist()
    return {entries[at][0]: weights[ends[at] - sizes[at] : ends[at]].tobytes() for at in discounted}


def _reward_weights(rewards: Records, discounts: Mapping[EntryId, bytes]) -> Floats:
    weights = np.ones(len(rewards), np.float32)
    if discounts:
        for index, (ms, sequence, place) in enumerate(rewards[["ms", "sequence", "decision"]].tolist()):
            if stored := discounts.get(EntryId(ms, sequence)):
                weights[index] = memoryview(stored).cast("f")[place]
    return weights
