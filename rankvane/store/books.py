"""A shard's books: what has been logged, how far the learner has come, and what it has learned overall."""

from typing import NamedTuple

import msgspec

from rankvane.contract.operator import Backlog
from rankvane.policies.counters.prior import Prior
from rankvane.store.keys import ShardKeys
from rankvane.store.link import Link, milliseconds
from rankvane.store.log import decode_allocation, decode_prior
from rankvane.store.records import EntryId
from rankvane.store.summary import Allocation, Summary

START = EntryId(0, 0)
TRAFFIC = "decisions", "clicks", "conversions"


class Books(NamedTuple):
    now_ms: int
    learner: bool
    """Whether one holds the lease."""
    queries: int
    orders: int
    """Those of operators that the learner has yet to carry out."""
    # Workers write these three.
    decisions: int
    clicks: int
    conversions: int
    # The learner writes the rest.
    retired: tuple[int, ...]
    """The same three, for lanes that are gone."""
    turn: int
    read: int
    """How many decisions and rewards it has seen. It has seen all that were logged by `read_ms`."""
    read_ms: int
    counted_to: EntryId
    settled_to: EntryId
    settled: int
    trained_ms: int
    """When the glm was last stored, and how many bytes that took."""
    trained_bytes: int
    stored_prior: bytes | None
    stored_summary: bytes | None
    allocation: Allocation | None

    @property
    def logged(self) -> int:
        return self.decisions + self.clicks + self.conversions

    def prior(self) -> Prior:
        return decode_prior(self.stored_prior)

    def summary(self) -> Summary:
        return msgspec.msgpack.decode(self.stored_summary, type=Summary) if self.stored_summary else Summary()

    def backlog(self) -> Backlog:
        lag = self.logged - self.read + self.orders
        lag_s = max(self.now_ms - self.read_ms, 0) / 1000 if lag else 0.0
        return Backlog(lag, lag_s, self.decisions - self.settled, self.learner)


def read_books(link: Link, surface: str) -> Books:
    keys = ShardKeys(surface)
    time, leased, queries, orders, flat = link.call(
        ("TIME",), ("EXISTS", keys.lease), ("HLEN", keys.queries), ("LLEN", keys.orders), ("HGETALL", keys.books)
    )
    fields = {name.decode(): value for name, value in zip(flat[::2], flat[1::2], strict=True)}

    def number(name: str) -> int:
        return int(fields.get(name, 0))

    def cursor(name: str) -> EntryId:
        return EntryId.parse(fields[name]) if name in fields else START

    return Books(
        now_ms=milliseconds(time),
        learner=bool(leased),
        queries=queries,
        orders=orders,
        decisions=number("decisions"),
        clicks=number("clicks"),
        conversions=number("conversions"),
        retired=tuple(number(f"retired_{name}") for name in TRAFFIC),
        turn=number("turn"),
        read=number("read"),
        read_ms=number("read_ms"),
        counted_to=cursor("counted_to"),
        settled_to=cursor("settled_to"),
        settled=number("settled"),
        trained_ms=number("trained_ms"),
        trained_bytes=number("trained_bytes"),
        stored_prior=fields.get("prior"),
        stored_summary=fields.get("summary"),
        allocation=decode_allocation(fields.get("allocation")),
    )
