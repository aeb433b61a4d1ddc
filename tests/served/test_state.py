"""What every `State` must do. The simulator is only as true as its state is like the server's."""

from random import Random

import pytest

from loadtest.servers import plain_redis
from rankvane.contract.settings import Settings
from rankvane.models.state import QUERIES, MemoryState
from rankvane.policies.thompson import Thompson
from rankvane.records.surface import Surface
from rankvane.store.redis.client import RedisClient
from rankvane.store.state.leases import hold_lease
from rankvane.store.state.models import RedisState
from rankvane.store.state.progress import read_progress
from rankvane.store.state.reader import ShardReader
from rankvane.store.state.transaction import Transaction


class InMemory:
    def open(self, name="default"):
        return MemoryState(Random(0))

    def commit(self, state, name="default"):
        return state


class InRedis:
    def __init__(self, client):
        self.client = client

    def open(self, name="default"):
        return RedisState(self.client, Surface.create(name, Settings(Thompson())))

    def commit(self, state, name="default"):
        """Write as the learner does, and return a state that knows only what Redis has."""
        assert hold_lease(self.client, name, "learner")
        reader = ShardReader(self.client, Surface.create(name, Settings(Thompson())), "learner")
        transaction = Transaction(reader, read_progress(self.client, name))
        transaction.store(state)
        assert transaction.apply()
        return self.open(name)


@pytest.fixture(scope="module")
def redis():
    with plain_redis() as url, RedisClient(url, 10) as client:
        yield client


@pytest.fixture(params=["memory", "redis"])
def store(request, redis):
    redis.one("FLUSHALL")
    return InMemory() if request.param == "memory" else InRedis(redis)


@pytest.fixture(params=[False, True], ids=["uncommitted", "committed"])
def later(request, store):
    """Each read must give the same answer before a commit as after it."""
    return store.commit if request.param else lambda state: state


@pytest.mark.parametrize("key", ["toy", QUERIES])
def test_a_read_sees_the_latest_write(store, later, key):
    state = store.open()
    state.put(key, {1: b"kept", 2: b"replaced", 3: b"deleted"})
    state = store.commit(state)
    state.put(key, {2: b"interim", 3: None, 4: b"brief", 5: None})
    state.put(key, {2: b"new", 4: None, 5: b"rare"}, rare={5})
    assert later(state).get(key, [5, 4, 3, 2, 1, 1, 0]) == [b"rare", None, None, b"new", b"kept", b"kept", None]


def test_fields_are_numbers_text_or_bytes_and_hashes_are_apart(store, later):
    values = {2**64 - 1: b"\0\xff", "text": b"", b"\xff": b"bytes"}
    state = store.open()
    state.put("toy", values)
    state.put("other", {})
    state = later(state)
    assert state.get("toy", list(values)) == list(values.values())
    assert (state.get("other", list(values)), state.get("toy", [])) == ([None] * 3, [])


def test_several_hashes_are_read_together(store, later):
    state = store.open()
    state.put("toy", {1: b"one"})
    state.put("other", {2: b"two"})
    state = later(state)
    assert state.get_together({"toy": [1, 2], "other": [2]}) == [[b"one", None], [b"two"]]
    assert state.get_together({"toy": [], "other": [2]}) == [[], [b"two"]]


def test_more_fields_than_one_command_takes(store, later):
    values = {number: b"%d" % number for number in range(9000)}
    state = store.open()
    state.put(QUERIES, values)
    assert later(state).get(QUERIES, list(values)) == list(values.values())


def test_a_sample_has_distinct_values_up_to_the_count(store):
    values = {number: b"%d" % number for number in range(20)}
    state = store.open()
    assert state.sample(QUERIES, 5) == []
    state.put(QUERIES, values)
    state = store.commit(state)
    assert len(set(state.sample(QUERIES, 5)) & set(values.values())) == len(state.sample(QUERIES, 5)) == 5
    assert sorted(state.sample(QUERIES, 100)) == sorted(values.values())


def test_a_scan_finds_every_value_as_it_was_last_written(store, later):
    values = {number: b"%d" % number for number in range(2000)}
    state = store.open()
    state.put("toy", values)
    state = store.commit(state)
    state.put("toy", {0: None, 1: b"new"})
    state = later(state)
    cursor, found = state.scan("toy", 0, 100)
    while cursor:
        cursor, page = state.scan("toy", cursor, 100)
        found += page
    assert set(found) == {b"new", *list(values.values())[2:]}


def test_a_copy_replaces_a_whole_hash_unless_the_origin_has_none(store, later):
    origin, state = store.open("origin"), store.open()
    origin.put("toy", {"a": b"theirs", "b": b"theirs"})
    state.put("toy", {"a": b"ours", "c": b"ours"})
    state.put("other", {"a": b"ours"})
    origin, state = store.commit(origin, "origin"), store.commit(state)
    state.copy("toy", origin)
    state.copy("other", origin)
    state.put("toy", {"b": b"later"})
    state = later(state)
    assert (state.get("toy", "abc"), state.get("other", "a")) == ([b"theirs", b"later", None], [b"ours"])
    assert origin.get("toy", "abc") == [b"theirs", b"theirs", None]


def test_a_copy_replaces_earlier_writes_too(store, later):
    origin, state = store.open("origin"), store.open()
    origin.put("toy", {"a": b"theirs"})
    state.put("toy", {"a": b"ours", "b": b"ours"})
    state.copy("toy", store.commit(origin, "origin"))
    assert later(state).get("toy", "ab") == [b"theirs", None]
