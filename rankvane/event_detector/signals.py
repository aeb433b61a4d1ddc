"""Turn searches and stories into four features for each watched query, bucket by bucket."""

from collections.abc import Callable, Iterable, Sequence
from itertools import compress
from typing import NamedTuple

import msgspec
import numpy as np

from rankvane.arrays import Floats, Ints, Records
from rankvane.event_detector.clusters import ClusterLookup, no_clusters, refresh_clusters, score_clusters
from rankvane.event_detector.episodes import FEATURES, follow_episodes
from rankvane.event_detector.news import Background, RecentStories
from rankvane.event_detector.rise import WARM_UP_BUCKETS
from rankvane.event_detector.sessions import Search, Sessions
from rankvane.event_detector.shares import SEARCHES, score_shares
from rankvane.event_detector.volume import LIVE, score_volume
from rankvane.event_detector.watchlist import Watchlist

READING = np.dtype([("time_ms", "<i8"), ("key", "<u8"), ("searches", "<u4"), ("features", "<f2", len(FEATURES))])
# Readings are kept of the busiest queries, and of as many more with the strongest signals.
_READ_QUERIES = 200
_VOLUME, _NEWS, _REFORMULATION, _GEOGRAPHY = range(len(FEATURES))


# Says of each query's key whether its text may be stored.
Admission = Callable[[list[int]], Sequence[bool]]


class History(msgspec.Struct):
    """The detector's state that is stored, and so outlives the process."""

    bucket_ms: int
    bucket: int = 0
    """The open one, counted from 1970."""
    scored: int = 0
    """The last one that had any searches."""
    followed: int = 0
    """The last one that had searches or recent stories."""
    watchlist: Watchlist = msgspec.field(default_factory=Watchlist)
    news: Background = msgspec.field(default_factory=Background)


class Alarm(NamedTuple):
    """A query whose signals are up."""

    query: str
    began: int
    """The bucket in which the rise began, which may be long before it could be told."""
    features: list[float]
    """The highest of each so far."""


class Signals:
    """Follows one shard's watched queries, and raises alarms as buckets close."""

    def __init__(self, history: History) -> None:
        self.history = history
        self.recent_stories = RecentStories(history.news)
        self._sessions = Sessions()
        self.skew_ms = 0
        """What to add to a bucket's time to get the time of day."""
        self.may_watch: Admission = lambda keys: [True] * len(keys)
        self.clusters_of: ClusterLookup = no_clusters
        """Asked about a page of the watched queries in each bucket."""
        self._refused: dict[int, str] = {}
        self.alarms: dict[int, Alarm] = {}
        """By query key: those that were sounding in a bucket that closed since the caller last emptied this."""
        self.readings: list[Records] = []
        """Likewise, READING records for each bucket."""

    def add(self, searches: Iterable[Search]) -> None:
        self.history.watchlist.add(*self._sessions.sift(searches))

    def advance(self, bucket: int) -> None:
        """Move on to a later bucket, and score the one that closes."""
        history = self.history
        if bucket > history.bucket:
            if history.watchlist.group_counts.any() or self.recent_stories or self._refused:
                self._close(history.bucket)
            self._sessions.next_bucket(bucket - history.bucket)
            history.bucket = bucket

    def _close(self, bucket: int) -> None:
        history, watchlist = self.history, self.history.watchlist
        self._admit()
        searches: Floats = np.zeros(len(watchlist.rows))
        onsets: Ints = np.full(len(watchlist.rows), bucket)
        # A bucket with no traffic says nothing new of it, so those features stay as they were.
        if watchlist.group_counts.any():
            searches, onsets = self._score_traffic(bucket)
        elapsed, history.followed = bucket - (history.followed or bucket - 1), bucket
        features, episodes = watchlist.rows["features"], watchlist.rows["episode"]
        features[:, _NEWS] = self.recent_stories.score(watchlist.queries, bucket, elapsed)
        self._keep_readings(bucket, searches, features)
        follow_episodes(episodes, features, onsets, elapsed)
        for row in np.flatnonzero(episodes["left"]).tolist():
            peak = episodes["peak"][row].astype(float).round(2).tolist()
            alarm = Alarm(watchlist.queries[row], int(episodes["began"][row]), peak)
            self.alarms[int(watchlist.rows["key"][row])] = alarm

    def _score_traffic(self, bucket: int) -> tuple[Floats, Ints]:
        """Set the features that come from searches. Return each row's searches, and when its rise began."""
        history, watchlist = self.history, self.history.watchlist
        site_count = float(watchlist.group_counts.sum())
        counts, traffic, span = watchlist.close_bucket(bucket - history.scored)
        rows, searches, history.scored = watchlist.rows, counts[:, SEARCHES], bucket
        volume, features = rows["volume"], rows["features"]
        onsets = np.where(volume["run"]["span"] > 0, volume["run"]["began"], bucket)
        own = score_volume(volume, traffic, bucket, span, bucket * history.bucket_ms + self.skew_ms, LIVE)
        refresh_clusters(rows["membership"], rows["key"], self.clusters_of, bucket)
        summed, cluster_onsets = score_clusters(rows["membership"], volume, searches, site_count, bucket, span)
        features[:, _VOLUME] = np.maximum(own, summed)
        warm = volume["age"] > WARM_UP_BUCKETS
        shares = score_shares(rows["shares"], counts, span, len(watchlist.region_bins))
        features[:, _REFORMULATION], features[:, _GEOGRAPHY] = (each * warm for each in shares)
        return searches, np.where(own >= 1, onsets, cluster_onsets)

    def _admit(self) -> None:
        """Watch the rising queries that may be stored. One that may not is asked about once more, when counted."""
        watchlist = self.history.watchlist
        asked = self._refused | watchlist.rising
        admitted = dict(compress(asked.items(), self.may_watch(list(asked))))
        self._refused = {key: query for key, query in watchlist.rising.items() if key not in admitted}
        watchlist.rising = admitted
        watchlist.admit()

    def _keep_readings(self, bucket: int, searches: Floats, features: Floats) -> None:
        watched, strongest = self.history.watchlist.rows, features.max(axis=1)
        loudest = (-strongest).argsort()[:_READ_QUERIES]
        rows = np.union1d((-watched["mass"]).argsort()[:_READ_QUERIES], loudest[strongest[loudest] > 0])
        readings = np.empty(len(rows), READING)
        readings["time_ms"], readings["key"] = (bucket + 1) * self.history.bucket_ms, watched["key"][rows]
        readings["searches"], readings["features"] = searches[rows], features[rows]
        self.readings.append(readings)
