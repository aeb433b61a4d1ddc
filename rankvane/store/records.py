"""The formats of the log: decisions, the tickets that clicks are checked against, and rewards."""

import struct
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec import Struct

from rankvane.contract.messages import Features
from rankvane.policies import AnyPolicy
from rankvane.store.packing import codec


class EntryId(NamedTuple):
    """A place in a stream, and the time on Redis's clock at which it was written."""

    ms: int
    sequence: int

    @classmethod
    def parse(cls, text: str | bytes) -> "EntryId":
        return cls(*map(int, (text if isinstance(text, str) else text.decode()).split("-")))

    def __str__(self) -> str:
        return f"{self.ms}-{self.sequence}"


# A query's key, the page's offset and the packed ids of the candidates. The same one recurs again and again,
# so workers and the learner each work on it once.
Listing = tuple[int, int, bytes]


class Decision(Struct, array_like=True, omit_defaults=True, gc=False):
    """One search, as it is decided and logged."""

    query: str
    listing: Listing
    size: int
    """How many candidates there are."""
    shown_count: int
    seed: int
    user: bytes = b""
    """A keyed hash, as is `session`."""
    session: bytes = b""
    cohort: int = 0
    """See `engine.lift`."""
    holdout: bool = False
    pins: dict[int, int] | None = None
    """From a candidate's index to its place on this page."""
    request_id: str | None = None
    region: str | None = None
    context: Features | None = None
    values: list[float] | None = None
    features: list[Features | None] | None = None

    @property
    def query_key(self) -> int:
        return self.listing[0]

    @property
    def offset(self) -> int:
        return self.listing[1]


class Entry(Struct, array_like=True):
    """Decisions that were made together, with all it takes to recompute their orders and propensities."""

    policy: AnyPolicy
    decisions: list[Decision]
    shown: bytes
    """uint16: the index of each shown candidate, decision after decision."""
    mean: bytes
    """float32 for each candidate, as is `doubt`. See `policies.base.Contest`."""
    doubt: bytes
    experience: bytes
    """float32 for each decision."""


class Tickets(Struct, array_like=True):
    """The little that a click needs of an entry, so that checking one never reads the entry itself."""

    query_keys: list[int]
    offsets: list[int]
    cohorts: list[int]
    shown_counts: list[int]
    shown_keys: bytes
    """uint64: the key of each shown document, decision after decision."""


# A reward is the three parts below, end to end. The first is big-endian so that rewards sort in log order.
REWARD_ENTRY = struct.Struct(">QI")
REWARD_IDENTITY = struct.Struct("<HQB")
REWARD_SHOWING = struct.Struct("<QIQ")
REWARD = np.dtype(
    [
        *[("ms", ">u8"), ("sequence", ">u4")],
        *[("decision", "<u2"), ("document", "<u8"), ("slot", "u1")],
        *[("query", "<u8"), ("position", "<u4"), ("cohort", "<u8")],
    ]
)
# In an entry's hash of rewards: the weights of its decisions, if some were discounted.
WEIGHTS_FIELD = "weights"

_ENTRY = msgspec.msgpack.Decoder(Entry)
encode = msgspec.msgpack.Encoder().encode
unpack_ids = msgspec.msgpack.Decoder(list[str]).decode
decode_tickets = msgspec.msgpack.Decoder(Tickets).decode


def pack_entry(entry: Entry) -> bytes:
    return codec.compress(encode(entry))


def unpack_entry(packed: bytes) -> Entry:
    return _ENTRY.decode(codec.decompress(packed))
