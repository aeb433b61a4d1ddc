"""The learner's turns, taken by hand on a real Redis."""

import json
import socket
import tempfile
import threading
import time
from select import select as select_sockets

import pyarrow.parquet as pq
import pytest

from loadtest.load import search
from rankvane.contract.experiments import ExperimentSettings
from rankvane.contract.messages import SelectRequest
from rankvane.contract.settings import Settings
from rankvane.engine import forgetting
from rankvane.engine.archiver import ArchiveOptions, Archiver
from rankvane.engine.catalog import Catalog
from rankvane.engine.experiment_reports import report_experiment
from rankvane.engine.experimenting import put_experiment
from rankvane.engine.forgetting import Room
from rankvane.engine.learner import Learner
from rankvane.engine.query_reports import report_query
from rankvane.engine.recollection import Recollection
from rankvane.engine.selector import Selector
from rankvane.engine.turn import take_turn
from rankvane.errors import CommandError
from rankvane.policies.incoming import Incoming
from rankvane.policies.random import Random
from rankvane.policies.thompson import Thompson
from rankvane.store import keys
from rankvane.store.archive.files import Archive
from rankvane.store.books import read_books
from rankvane.store.breaker import BreakerLink
from rankvane.store.commit import Commit
from rankvane.store.deployment import load_deployment, put_surface
from rankvane.store.leases import hold_lease, release_lease
from rankvane.store.ledger import Ledger
from rankvane.store.link import Link
from rankvane.store.node import StoreDenied
from rankvane.store.records import encode
from rankvane.store.vitals import check_redis, read_all_vitals
from tests.test_policies import offline


@pytest.fixture
def link(redis_url):
    with Link(redis_url, 10) as opened:
        put_surface(opened, "default", Settings(Thompson(), count_delay_s=0, click_window_s=0.001))
        yield opened


@pytest.fixture
def select(redis_url, link):
    def fail(cause, count):
        raise AssertionError(cause)

    selector = Selector(Catalog(BreakerLink(redis_url)), lambda surface, count: None, fail)
    return lambda requests: selector.answer([json.dumps(request).encode() for request in requests])


def catch_up(learner):
    time.sleep(0.005)
    while learner.step():
        pass
    learner.step()  # What was counted last settles a turn later.


def documents(link, query):
    return report_query(link, "default", f"query{query}").documents


def test_a_second_learner_stands_by_and_a_stale_commit_writes_nothing(link, select):
    surface, first, second = load_deployment(link).surfaces["default"], Learner(link), Learner(link)
    select([search(0)])
    assert hold_lease(link, "default", first.name)
    stale = Commit(Ledger(link, surface, first.name), read_books(link, "default"))
    stale.mark_read(999, 0)
    second.step()
    assert documents(link, 0) == {}

    release_lease(link, "default", first.name)
    second.step()
    assert not stale.apply()
    second.share.resign()
    assert not stale.apply()
    assert read_books(link, "default").read == 1
    assert {each.impressions for each in documents(link, 0).values()} == {1}


def test_a_backlog_larger_than_a_turn_is_counted_whole(link, select):
    for start in range(0, 15_000, 250):
        select([search(query % 9000) for query in range(start, start + 250)])
    catch_up(Learner(link))
    books = read_books(link, "default")
    assert (books.summary().searches, books.queries, books.backlog().open, books.backlog().lag) == (15_000, 9000, 0, 0)


def test_queries_seen_once_do_not_pile_up_or_push_out_the_rest(link, select, monkeypatch):
    monkeypatch.setattr(forgetting, "MAX_ONCE_QUERIES", 100)
    learner = Learner(link)
    select([search(0)] * 2)
    for start in range(1, 1000, 50):
        select([search(query) for query in range(start, start + 50)])
        catch_up(learner)
    assert read_books(link, "default").queries <= 1 + 100 + 50
    assert documents(link, 0) and documents(link, 1000) and not documents(link, 1)


def test_idle_queries_and_absent_documents_are_forgotten_after_the_retention(link, select):
    put_surface(link, "default", Settings(Thompson(), count_delay_s=0, retention_days=1 / 86_400))
    learner = Learner(link)
    select([search(0), search(1)] * 2)
    for _ in range(9):
        select([search(0) | {"candidates": ["new"]}])
        catch_up(learner)
        time.sleep(0.4)
    assert (list(documents(link, 0)), documents(link, 1)) == (["new"], {})


def test_churning_candidates_leave_a_bounded_query_that_keeps_its_regulars(link, select):
    learner = Learner(link)
    for turn_number in range(30):
        select([{"query": "query0", "candidates": ["regular", f"{turn_number}-{each}"]} for each in range(20)])
        catch_up(learner)
    kept = documents(link, 0)
    assert (len(kept), kept["regular"].impressions) == (256, 600)


def test_counters_never_take_more_than_half_of_redis(link, select):
    learner = Learner(link)
    for start in range(0, 10_000, 250):
        select([search(query) for query in range(start, start + 250)])
    catch_up(learner)
    ledger = Ledger(link, load_deployment(link).surfaces["default"])
    limit = ledger.learned_bytes() + 1_000_000
    link.one("CONFIG", "SET", "maxmemory", limit)
    catch_up(learner)
    assert 0.35 * limit < ledger.learned_bytes() < 0.6 * limit


def test_state_from_a_later_release_is_refused(link):
    link.one("HSET", keys.DEPLOYMENT, "format", 99)
    with pytest.raises(CommandError, match="Upgrade"):
        check_redis(link)


def test_filtered_searches_do_not_erase_what_a_query_has_learned():
    surface = offline("thompson")
    for search_number, _ in enumerate(surface.select([SelectRequest(["a", "loved"])] * 50, 0)):
        surface.reward(search_number, 1)
    for second in range(1, 100):
        surface.select([SelectRequest([f"{second}-{each}" for each in range(20)])], second)
    assert surface.select([SelectRequest(["a", "loved"])], 100, explore=False) == [[1, 0]]


def test_an_offset_does_not_lift_the_cap_on_documents(link, select):
    learner = Learner(link)
    for turn_number in range(5):
        candidates = [f"{turn_number}-{each}" for each in range(1000)]
        select([{"query": "query0", "candidates": candidates, "k": 1000, "offset": 10**6}])
        catch_up(learner)
    select([{"query": "query0", "candidates": ["z"]}])
    catch_up(learner)
    assert len(documents(link, 0)) == 3000


def test_a_commit_that_the_user_may_not_finish_writes_nothing(link, select):
    select([search(0)])
    link.one("ACL", "SETUSER", "default", "-zadd")
    link.one("SET", "rankvane:{default:0}:lease", "own")
    with pytest.raises(StoreDenied, match="ZADD"):
        take_turn(Ledger(link, load_deployment(link).surfaces["default"], "own"), Recollection(), Room())
    assert (read_books(link, "default").turn, documents(link, 0)) == (0, {})


def test_turns_that_a_shard_does_again_after_a_failover_count_once(link, select):
    settings = Settings(Thompson(), count_delay_s=0, click_window_s=0.001, holdout=0, shards=2)
    lost = put_surface(link, "split", settings).shards[1]
    arms = ExperimentSettings("ab", {"a": Incoming(), "b": Random()}, "split")
    experiment, learner = put_experiment(link, "test", arms), Learner(link)
    select([search(query) | {"surface": "split", "user": query} for query in range(100)])
    names = link.one("KEYS", lost.keys.log.removesuffix("log") + "*")
    replica = {name: dumped for name in names if (dumped := link.one("DUMP", name))}
    for _ in range(2):
        catch_up(learner), catch_up(learner)
        assert read_books(link, lost.name).settled > 20
        assert report_experiment(link, experiment).impressions == 100
        link.one("DEL", *link.one("KEYS", lost.keys.log.removesuffix("log") + "*"))
        link.call(*[("RESTORE", name, 0, dumped) for name, dumped in replica.items()])


@pytest.mark.parametrize("part", ["entry", "attachment", "stream", "order"])
def test_a_record_that_cannot_be_decoded_is_set_aside_and_the_rest_is_learned_and_archived(
    link, select, tmp_path, part
):
    own, learner = keys.ShardKeys("default"), Learner(link, archiving=True)
    archiver = Archiver(link, learner.name, ArchiveOptions(Archive(str(tmp_path)), 1))
    [answer] = select([{"query": "query0", "candidates": [{"id": "a", "features": {"x": 1}}]}])
    entry = answer.decision_id.split(".")[2]
    link.one(
        *{
            "entry": ("SET", own.entry + entry, "damaged"),
            "attachment": ("SET", own.attachment + entry, encode((b"damaged", b""))),
            "stream": ("XADD", own.log, "*", "count", "many"),
            "order": ("RPUSH", own.orders, "damaged"),
        }[part]
    )
    select([search(1)])
    for _ in range(3):
        catch_up(learner), archiver.step(at_once=True)

    backlog = read_books(link, "default").backlog()
    assert (backlog.damaged, backlog.open, backlog.lag, backlog.unarchived) == (1, 0, 0, 0)
    assert link.one("HLEN", own.damaged) == 1 and documents(link, 1)
    archived = pq.read_table(tmp_path / "decisions")["query"].to_pylist()
    assert archived == ["query0"] * (part in ("stream", "order")) + ["query1"]


def test_a_redis_that_does_not_tell_its_limit_or_policy_is_taken(redis_url):
    """Some managed services leave both out of INFO, as this proxy does."""
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{folder}/proxy"), listener.listen()

        def relay():
            with listener.accept()[0] as client, socket.socket(socket.AF_UNIX) as redis:
                redis.connect(redis_url.removeprefix("unix://"))
                while ready := select_sockets([client, redis], [], [], 5)[0]:
                    if not (data := ready[0].recv(1 << 16)):
                        break
                    (redis if ready[0] is client else client).sendall(data.replace(b"\nmaxmemory", b"\nunrelated"))

        threading.Thread(target=relay).start()
        with Link(f"unix://{folder}/proxy", 5) as link:
            check_redis(link)
            [vitals] = read_all_vitals(link).values()
    assert vitals.logging and not vitals.max_bytes
