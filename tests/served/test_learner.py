"""The learner's steps, taken by hand on a real Redis."""

import socket
import tempfile
import threading
import time
from select import select as select_sockets

import pyarrow.parquet as pq
import pytest

from loadtest.load import search
from rankvane.admin.experiment_results import report_experiment
from rankvane.admin.experiments import put_experiment
from rankvane.admin.queries import report_query
from rankvane.contract.experiments import ExperimentSettings
from rankvane.contract.settings import Settings
from rankvane.errors import CommandError
from rankvane.learner import retention
from rankvane.learner.jobs.archiver import ArchiveOptions, Archiver
from rankvane.learner.loop import Learner
from rankvane.learner.memory import LearnerMemory
from rankvane.learner.retention import MemoryBudget
from rankvane.learner.step import run_step
from rankvane.policies.incoming import Incoming
from rankvane.policies.random import Random
from rankvane.policies.thompson import Thompson
from rankvane.records.log import encode
from rankvane.store import keys
from rankvane.store.archive.files import Archive
from rankvane.store.charts import read_busiest
from rankvane.store.config.deployment import load_deployment, put_surface
from rankvane.store.redis.client import RedisClient
from rankvane.store.redis.connection import StoreDenied
from rankvane.store.redis.health import check_redis, read_all_health
from rankvane.store.state.leases import hold_lease, release_lease
from rankvane.store.state.progress import read_progress
from rankvane.store.state.reader import ShardReader
from rankvane.store.state.transaction import Transaction
from tests.support.learner import catch_up


def documents(client, query):
    return report_query(client, "default", f"query{query}").documents


def test_a_second_learner_stands_by_and_a_stale_commit_writes_nothing(client, select):
    surface, first, second = load_deployment(client).surfaces["default"], Learner(client), Learner(client)
    select([search(0)])
    assert hold_lease(client, "default", first.name)
    stale = Transaction(ShardReader(client, surface, first.name), read_progress(client, "default"))
    stale.mark_read(999, 0)
    second.step()
    assert documents(client, 0) == {}

    release_lease(client, "default", first.name)
    second.step()
    assert not stale.apply()
    second.leases.resign()
    assert not stale.apply()
    assert read_progress(client, "default").read == 1
    assert {each.impressions for each in documents(client, 0).values()} == {1}


def test_a_backlog_larger_than_a_step_is_counted_whole(client, select):
    for start in range(0, 15_000, 250):
        select([search(query % 9000) for query in range(start, start + 250)])
    catch_up(Learner(client))
    progress = read_progress(client, "default")
    assert (progress.summary().searches, progress.queries, progress.backlog().open, progress.backlog().lag) == (
        15_000,
        9000,
        0,
        0,
    )


def test_queries_seen_once_do_not_pile_up_or_push_out_the_rest(client, select, monkeypatch):
    monkeypatch.setattr(retention, "MAX_ONCE_QUERIES", 100)
    learner = Learner(client)
    select([search(0)] * 2)
    for start in range(1, 1000, 50):
        select([search(query) for query in range(start, start + 50)])
        catch_up(learner)
    assert read_progress(client, "default").queries <= 1 + 100 + 50
    assert documents(client, 0) and documents(client, 1000) and not documents(client, 1)


def test_idle_queries_and_absent_documents_are_evicted_after_the_retention(client, select):
    put_surface(client, "default", Settings(Thompson(), count_delay_s=0, retention_days=1 / 86_400))
    learner = Learner(client)
    select([search(0), search(1)] * 2)
    for _ in range(9):
        select([search(0) | {"candidates": ["new"]}])
        catch_up(learner)
        time.sleep(0.4)
    assert (list(documents(client, 0)), documents(client, 1)) == (["new"], {})


def test_churning_candidates_leave_a_bounded_query_that_keeps_its_regulars(client, select):
    learner = Learner(client)
    for step in range(30):
        select([{"query": "query0", "candidates": ["regular", f"{step}-{each}"]} for each in range(20)])
        catch_up(learner)
    kept = documents(client, 0)
    assert (len(kept), kept["regular"].impressions) == (256, 600)


def test_counters_never_take_more_than_half_of_redis(client, select):
    learner = Learner(client)
    for start in range(0, 10_000, 250):
        select([search(query) for query in range(start, start + 250)])
    catch_up(learner)
    reader = ShardReader(client, load_deployment(client).surfaces["default"])
    limit = reader.learned_bytes() + 1_000_000
    client.one("CONFIG", "SET", "maxmemory", limit)
    catch_up(learner)
    assert 0.35 * limit < reader.learned_bytes() < 0.6 * limit


def test_state_from_a_later_release_is_refused(client):
    client.one("HSET", keys.DEPLOYMENT, "format", 99)
    with pytest.raises(CommandError, match="Upgrade"):
        check_redis(client)


def test_an_offset_does_not_lift_the_cap_on_documents(client, select):
    learner = Learner(client)
    for step in range(5):
        candidates = [f"{step}-{each}" for each in range(1000)]
        select([{"query": "query0", "candidates": candidates, "k": 1000, "offset": 10**6}])
        catch_up(learner)
    select([{"query": "query0", "candidates": ["z"]}])
    catch_up(learner)
    assert len(documents(client, 0)) == 3000


def test_a_commit_that_the_user_may_not_finish_writes_nothing(client, select):
    select([search(0)])
    client.one("ACL", "SETUSER", "default", "-zadd")
    client.one("SET", "rankvane:{default:0}:lease", "own")
    with pytest.raises(StoreDenied, match="ZADD"):
        run_step(
            ShardReader(client, load_deployment(client).surfaces["default"], "own"), LearnerMemory(), MemoryBudget()
        )
    assert (read_progress(client, "default").turn, documents(client, 0)) == (0, {})


def test_steps_that_a_shard_does_again_after_a_failover_count_once(client, select):
    settings = Settings(Thompson(), count_delay_s=0, click_window_s=0.001, holdout=0, shards=2)
    lost = put_surface(client, "split", settings).shards[1]
    arms = ExperimentSettings("ab", {"a": Incoming(), "b": Random()}, "split")
    experiment, learner = put_experiment(client, "test", arms), Learner(client)
    select([search(query) | {"surface": "split", "user": query} for query in range(100)])
    names = client.one("KEYS", keys.keys_of(lost).prefix + "*")
    replica = {name: dumped for name in names if (dumped := client.one("DUMP", name))}
    for _ in range(2):
        catch_up(learner), catch_up(learner)
        assert read_progress(client, lost.name).settled > 20
        assert report_experiment(client, experiment).impressions == 100
        client.one("DEL", *client.one("KEYS", keys.keys_of(lost).prefix + "*"))
        client.call(*[("RESTORE", name, 0, dumped) for name, dumped in replica.items()])


@pytest.mark.parametrize("part", ["entry", "attachment", "stream", "command"])
def test_a_record_that_cannot_be_decoded_is_set_aside_and_the_rest_is_learned_and_archived(
    client, select, tmp_path, part
):
    own, learner = keys.ShardKeys("default"), Learner(client, archiving=True)
    archiver = Archiver(client, learner.name, ArchiveOptions(Archive(str(tmp_path)), 1))
    [answer] = select([{"query": "query0", "candidates": [{"id": "a", "features": {"x": 1}}]}])
    entry = answer.decision_id.split(".")[2]
    client.one(
        *{
            "entry": ("SET", own.entry + entry, "damaged"),
            "attachment": ("SET", own.attachment + entry, encode((b"damaged", b""))),
            "stream": ("XADD", own.log, "*", "count", "many"),
            "command": ("RPUSH", own.commands, "damaged"),
        }[part]
    )
    select([search(1)])
    for _ in range(3):
        catch_up(learner), archiver.step(at_once=True)

    backlog = read_progress(client, "default").backlog()
    assert (backlog.damaged, backlog.open, backlog.lag, backlog.unarchived) == (1, 0, 0, 0)
    assert client.one("HLEN", own.damaged) == 1 and documents(client, 1)
    archived = pq.read_table(tmp_path / "decisions")["query"].to_pylist()
    assert archived == ["query0"] * (part in ("stream", "command")) + ["query1"]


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
        with RedisClient(f"unix://{folder}/proxy", 5) as client:
            check_redis(client)
            [health] = read_all_health(client).values()
    assert health.logging and not health.max_bytes


def test_a_new_learner_does_not_take_a_person_for_another(client, select):
    def search_under_a_new_learner(user):
        learner = Learner(client)
        select([search(0) | {"user": user}]), catch_up(learner), learner.leases.resign()
        return list(read_busiest(client, "default", 10))

    assert [search_under_a_new_learner(user) for user in "uuuuvvw"] == [[]] * 6 + [["query0"]]
