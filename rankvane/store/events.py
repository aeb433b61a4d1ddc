"""A surface's events, the history of its signals, and the orders that operators leave for its learner."""

import msgspec

from rankvane.event_detector.events import Event, Order
from rankvane.event_detector.signals import History
from rankvane.store.keys import ShardKeys
from rankvane.store.link import Link
from rankvane.store.packing import codec, pack_arrays, unpack_arrays
from rankvane.store.records import encode

_ORDERS_A_TURN = 50
_EVENT = msgspec.msgpack.Decoder(Event)
_ORDER = msgspec.msgpack.Decoder(Order)


def read_events(link: Link, surface: str) -> list[Event]:
    return list(map(_EVENT.decode, link.one("HVALS", ShardKeys(surface).events)))


def pack_history(history: History) -> bytes:
    return codec.compress(pack_arrays(history))


def read_history(link: Link, surface: str) -> History | None:
    stored = link.one("GET", ShardKeys(surface).signals)
    return unpack_arrays(codec.decompress(stored), History) if stored else None


def leave_order(link: Link, surface: str, order: Order) -> None:
    link.one("RPUSH", ShardKeys(surface).orders, encode(order))


def read_orders(link: Link, surface: str) -> list[Order]:
    return list(map(_ORDER.decode, link.one("LRANGE", ShardKeys(surface).orders, 0, _ORDERS_A_TURN - 1)))
