"""The four signals, on a virtual clock."""

import itertools

import numpy as np
import pytest

from rankvane.arrays import text_key
from rankvane.event_detector.clusters import ASKED_A_BUCKET
from rankvane.event_detector.episodes import FEATURES
from rankvane.event_detector.news import Story
from rankvane.event_detector.signals import History, Signals
from rankvane.event_detector.watchlist import MAX_WATCHED
from rankvane.records.packing import pack_arrays, unpack_arrays

USUAL = {"chrome": 20, "the": 20, "paint": 10, "tax return": 30}
DAY = 1440
QUIET = {f"q{each}x": 25 / DAY for each in range(20)}
RELATED = {f"eclipse {each}": 0.2 for each in range(12)}


class Site:
    def __init__(self, bucket_ms=60_000):
        self.signals, self.bucket = Signals(History(bucket_ms)), 1_000_000
        self.rng, self.numbers = np.random.default_rng(0), itertools.count()
        self.signals.advance(self.bucket)

    def search(self, query, session=None, user=b"", region=None):
        session = session or b"%d" % next(self.numbers)
        return text_key(query), query, user, session, region or "ab"[self.rng.integers(2)]

    def play(self, buckets, rates=USUAL, scale=1, extra=list, stories=list):
        for _ in range(buckets):
            counts = self.rng.poisson(np.array(list(rates.values())) * scale)
            self.signals.add([self.search(query) for query in np.repeat(list(rates), counts).tolist()] + extra())
            told = [Story(str(next(self.numbers)), self.bucket, text) for text in stories()]
            self.signals.recent_stories.add(told, self.bucket)
            self.bucket += 1
            self.signals.advance(self.bucket)

    def play_quietly(self, buckets, rates=QUIET, every=1, searches=None):
        """Traffic is highest in the 360th bucket of a day, and arrives every so many. Returns the episodes."""
        episodes = set()
        for _ in range(buckets // every):
            rhythm = 1 + 0.6 * np.sin((self.bucket - 1_000_000) * 2 * np.pi / DAY)
            counts = self.rng.poisson(np.array(list(rates.values())) * every * rhythm)
            self.signals.add(map(searches or self.search, np.repeat(list(rates), counts).tolist()))
            self.bucket += every
            self.signals.advance(self.bucket)
            episodes |= self.take_episodes()
        return episodes

    def take_episodes(self):
        episodes = {(alarm.query, alarm.began) for alarm in self.signals.alarms.values()}
        self.signals.alarms.clear()
        return episodes

    def alarms(self):
        return {
            alarm.query: [name for name, score in zip(FEATURES, alarm.features, strict=True) if score >= 1]
            for alarm in self.signals.alarms.values()
        }


@pytest.fixture
def site():
    warmed = Site()
    warmed.play(30)
    return warmed


def test_a_surge_is_one_alarm_for_its_query_alone(site):
    site.play(1, USUAL | {"chrome": 100})
    [first] = site.signals.alarms.values()
    site.play(100, USUAL | {"chrome": 100})
    assert site.alarms() == {"chrome": ["volume"]}
    assert site.signals.alarms[text_key("chrome")].began == first.began


@pytest.mark.parametrize("rates", [USUAL, {f"q{each}x": 200 / each for each in range(1, 200)}])
def test_a_site_wide_surge_a_lull_and_an_outage_are_no_events(rates):
    site = Site()
    for scale in 1, 8, 1, 0.1, 1, 0, 1:
        site.play(25, rates, scale)
    assert site.alarms() == {}


def test_a_daily_rush_hour_is_an_alarm_only_on_its_first_day():
    site = Site(bucket_ms=1_800_000)
    for day in range(5):
        site.play(44)
        site.signals.alarms.clear()
        site.play(4, USUAL | {"paint": 100})
        assert site.alarms() == ({} if day else {"paint": ["volume"]})


@pytest.mark.parametrize("who", [{"session": b"robot"}, {"user": b"robot"}])
def test_one_person_repeating_sounds_nothing(site, who):
    queries = ["chrome", "chrome browser"] * 200
    site.play(10, extra=lambda: [site.search(query, region="c", **who) for query in queries])
    assert site.alarms() == {}


def test_a_query_from_the_long_tail_alarms_and_a_new_one_does_not(site):
    for _ in range(2):
        site.play(20)
        site.play(1, extra=lambda: [site.search("rare")])
    site.play(3, USUAL | {"rare": 50, "new": 50})
    assert site.alarms() == {"rare": ["volume"]}


@pytest.mark.parametrize(("follow_up", "alarms"), [("chrome browser", {"chrome": ["reformulation"]}), ("ink", {})])
def test_only_a_related_query_is_a_reformulation(site, follow_up, alarms):
    def pairs():
        firsts = [site.search("chrome") for _ in range(15)]
        return firsts + [site.search(follow_up, first[3]) for first in firsts]

    site.play(3, USUAL | {"chrome": 5}, extra=pairs)
    assert site.alarms() == alarms


@pytest.mark.parametrize(("moved", "alarms"), [(["chrome"], {"chrome": ["geography"]}), (list(USUAL), {})])
def test_a_shift_in_regions_counts_unless_all_queries_have_it(site, moved, alarms):
    def abroad():
        return [site.search(query, region="C") for query in moved for _ in range(USUAL[query])]

    site.play(8, USUAL | dict.fromkeys(moved, 0), extra=abroad)
    assert site.alarms() == alarms


def test_news_needs_every_word_and_a_telling_one(site):
    site.play(1, stories=lambda: [f"The new CHROME, part {each}: a tax on painters" for each in range(8)])
    assert site.alarms() == {"chrome": ["news"]}


def test_other_stories_hide_no_news_and_steady_stories_are_none():
    site = Site()
    site.play(35, stories=lambda: ["paint dries"])
    site.play(1, stories=lambda: ["chrome shines"] * 10 + ["something else"] * 100)
    assert site.alarms() == {"chrome": ["news"]}


def test_surges_do_not_hide_each_other(site):
    site.play(1, USUAL | {"chrome": 160, "paint": 80, "chrome browser": 100})
    assert site.alarms() == {"chrome": ["volume"], "paint": ["volume"]}


def test_a_word_that_is_always_in_the_news_is_no_news():
    site = Site()
    site.signals.recent_stories.add(
        [Story(f"old {each}", 0, "paint" if each % 2 else "ink") for each in range(100)], 10**6
    )
    for per_bucket in 1, 10:
        site.play(30, stories=lambda count=per_bucket: ["paint dries", "ink runs"] * count)
    assert site.alarms() == {}


def test_memory_is_bounded_and_the_busy_queries_keep_their_history(site):
    for bucket in range(12):
        tail = [site.search(f"tail {bucket} {each}") for each in range(1000) for _ in range(4)]
        site.play(1, extra=lambda tail=tail: tail, scale=1 + bucket)
    watchlist = site.signals.history.watchlist
    assert len(watchlist.queries) == MAX_WATCHED and set(USUAL) < set(watchlist.queries)


def test_the_history_survives_being_stored(site):
    site.signals = Signals(unpack_arrays(pack_arrays(site.signals.history), History))
    site.play(1, USUAL | {"chrome": 100})
    assert site.alarms() == {"chrome": ["volume"]}


@pytest.mark.parametrize(("history", "length", "pause"), [(10, 10, 15), (30, 3, 100), (30, 60, 15)])
def test_equal_surges_each_alarm_at_once(history, length, pause):
    site = Site()
    site.play(history, USUAL | {"chrome": 12})
    for _ in range(3):
        site.take_episodes()
        episode = {("chrome", site.bucket)}
        for buckets, rate in (1, 84), (length - 1, 84), (pause, 12):
            site.play(buckets, USUAL | {"chrome": rate})
            assert site.take_episodes() == episode


def test_habitual_spikes_are_no_alarm_and_a_larger_or_longer_one_is(site):
    for _ in range(8):
        site.take_episodes()
        site.play(1, USUAL | {"chrome": 150})
        site.play(20)
    assert site.alarms() == {}
    for buckets, rate in (1, 300), (4, 150):
        site.play(buckets, USUAL | {"chrome": rate})
        assert site.alarms() == {"chrome": ["volume"]}
        site.play(20)
        site.take_episodes()


@pytest.mark.parametrize("every", [1, 60])
@pytest.mark.parametrize(("times", "hours"), [(5, 8), (7, 24)])
def test_a_quiet_querys_surge_is_one_alarm_from_near_its_start(every, times, hours):
    site = Site()
    assert not site.play_quietly(3 * DAY, every=every)
    start = site.bucket
    episodes = site.play_quietly(60 * hours, QUIET | {"q0x": times * 25 / DAY}, every)
    [(query, began)] = episodes | site.play_quietly(DAY, every=every)
    assert query == "q0x" and abs(began - start) <= 120


def test_weeks_of_a_quiet_site_and_a_rise_of_all_of_it_are_no_events():
    site = Site()
    assert not site.play_quietly(21 * DAY, every=20)
    assert not site.play_quietly(DAY // 2, {query: 7 * rate for query, rate in QUIET.items()})


def test_stories_in_empty_buckets_do_not_split_an_episode():
    site, episodes = Site(), set()
    site.play_quietly(2 * DAY, every=60)
    for _ in range(8):
        episodes |= site.play_quietly(1, QUIET | {"q0x": 9})
        site.play(19, scale=0, stories=lambda: ["other things"])
    assert len(episodes | site.take_episodes()) == 1


@pytest.mark.parametrize("feature", ["reformulation", "geography"])
def test_shares_are_seen_on_a_quiet_site(feature):
    def changed(query):
        if query != "q0x" or site.rng.random() < 0.3:
            return site.search(query)
        if feature == "geography":
            return site.search(query, region="c")
        first = site.search(query)
        site.signals.add([first])
        return site.search(f"q0x {next(site.numbers)}", first[3])

    site = Site()
    assert not site.play_quietly(4 * DAY, every=10)
    assert {query for query, _ in site.play_quietly(2 * DAY, every=10, searches=changed)} == {"q0x"}
    assert site.signals.history.watchlist.rows["episode"]["peak"][:, FEATURES.index(feature)].max() >= 1


def clustered(bucket_ms=60_000):
    """The related queries share two clusters, in different columns."""
    site, related = Site(bucket_ms), set(map(text_key, RELATED))
    site.signals.clusters_of = lambda keys: np.array(
        [np.roll([5, 9, 0, 0], key % 4) * (key in related) for key in keys], np.uint64
    )
    site.play(140, USUAL | RELATED)
    return site


def surge_of_related(site, buckets):
    """Each has one search a bucket, and one of them two."""
    site.play(buckets, extra=lambda: [site.search(query) for query in [*RELATED, "eclipse 3"]])


def test_related_queries_add_up_to_one_alarm_on_the_largest():
    site = clustered()
    start = site.bucket
    surge_of_related(site, 4)
    assert site.alarms() == {"eclipse 3": ["volume"]}
    site.play(20, USUAL | RELATED)
    [(_, began)] = site.take_episodes()
    site.play(1, USUAL | RELATED)
    assert abs(began - start) <= 2 and site.alarms() == {}


def test_unrelated_queries_do_not_add_up():
    site = Site()
    site.play(140, USUAL | RELATED)
    surge_of_related(site, 4)
    assert site.alarms() == {}


def test_a_cluster_is_silent_when_one_member_or_the_whole_site_explains_its_rise():
    site = clustered()
    site.play(20, USUAL | RELATED, scale=6)
    site.play(20, USUAL | RELATED)
    assert site.alarms() == {}
    site.play(10, USUAL | RELATED | {"eclipse 7": 40})
    assert site.alarms() == {"eclipse 7": ["volume"]}


def test_a_clusters_daily_rush_is_an_alarm_only_on_its_first_day():
    site = clustered(bucket_ms=900_000)
    for day in range(4):
        surge_of_related(site, 4)
        site.play(92, USUAL | RELATED)
        assert len(site.take_episodes()) == (day == 0)


def test_clusters_are_looked_up_a_page_at_a_time_and_new_queries_first():
    site, pages = Site(), []
    site.signals.clusters_of = lambda keys: pages.append(keys) or np.zeros((len(keys), 4), np.uint64)
    rates = {f"q{each}x": 20 for each in range(3 * ASKED_A_BUCKET)}
    site.play(3, rates)
    site.play(1, rates | {"new": 20})
    assert set(map(len, pages)) == {ASKED_A_BUCKET} and pages[3][0] == text_key("new")
    assert set(itertools.chain(*pages[:3])) == set(map(text_key, rates))


def test_a_lasting_surge_is_an_alarm_however_many_came_before(site):
    for _ in range(6):
        site.play(20)
        site.signals.alarms.clear()
        site.play(4, USUAL | {"chrome": 120})
        assert site.alarms() == {"chrome": ["volume"]}
