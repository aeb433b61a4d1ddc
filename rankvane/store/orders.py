"""What operators leave for a surface's learner, which is the only writer of learned state."""

import msgspec

from rankvane.contract.history import Imported
from rankvane.errors import Refusal
from rankvane.event_detector.events import Announcement, Labelling
from rankvane.policies.rankers.versions import WeightsOrder
from rankvane.store.keys import ShardKeys
from rankvane.store.link import Link, script
from rankvane.store.records import encode
from rankvane.store.surface import Surface

Order = Announcement | Labelling | WeightsOrder | Imported

MAX_WAITING = 1000
_MOST_WAITING_PARTS, _REMEMBERED_PARTS = 10, 100_000
_ORDERS_A_TURN = 50
decode_order = msgspec.msgpack.Decoder(Order).decode


def leave_order(link: Link, surface: str, order: Order) -> None:
    if waiting_orders(link, surface) >= MAX_WAITING:
        raise Refusal(503, "busy", f"{MAX_WAITING:,} orders are waiting for the learner; check that one is running")
    link.one("RPUSH", ShardKeys(surface).orders, encode(order))


def leave_import(link: Link, shard: Surface, ids: list[str], part: Imported) -> int:
    """Returns how many searches had come before, and are left out. `ids` names the part up to each of its searches."""
    keys, limits, skipped = shard.keys, (_MOST_WAITING_PARTS, _REMEMBERED_PARTS), 0
    while skipped < len(ids):
        order = encode(Imported([each for each in part.searches[skipped:] if shard.shard_of(each[0]) == shard.shard]))
        repeats = link.one(*script("import", (keys.orders, keys.imported), order, skipped, *limits, *ids[skipped:]))
        if repeats < 0:
            raise Refusal(503, "busy", "earlier parts are waiting for the learner; send this one again")
        if repeats == skipped:
            break
        skipped = repeats
    return skipped


def waiting_orders(link: Link, surface: str) -> int:
    return int(link.one("LLEN", ShardKeys(surface).orders))


def packed_orders(link: Link, surface: str) -> list[bytes]:
    packed: list[bytes] = link.one("LRANGE", ShardKeys(surface).orders, 0, _ORDERS_A_TURN - 1)
    return packed


def read_orders(link: Link, surface: str) -> list[Order]:
    return list(map(decode_order, packed_orders(link, surface)))
