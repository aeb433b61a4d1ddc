"""The formats of the log: decisions, the impression index that clicks are checked against, and rewards."""

import struct
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from rankvane.arrays import Flags, Ints
from rankvane.contract.constraints import Constraints
from rankvane.contract.messages import Features
from rankvane.policies.registry import SinglePolicy
from rankvane.records.packing import codec


class EntryId(NamedTuple):
    """A place in a stream. In a log, `ms` is the time on the shard's clock at which it was written."""

    ms: int
    sequence: int

    @classmethod
    def parse(cls, text: str | bytes) -> "EntryId":
        ms, sequence = (text if isinstance(text, str) else text.decode()).split("-")
        return cls(int(ms), int(sequence))

    def next(self) -> "EntryId":
        return EntryId(self.ms, self.sequence + 1)

    def __str__(self) -> str:
        return f"{self.ms}-{self.sequence}"


class Listing(NamedTuple):
    """One list of candidates for one query. The same one recurs, so workers and the learner each work on it once."""

    query_key: int
    offset: int
    packed_ids: bytes
    segment: int
    """Its key, or zero."""


class Arm(NamedTuple):
    """The policy that a portfolio picked, and the chance of that."""

    epoch: int
    name: str
    chance: float


class Impression(NamedTuple):
    """How a result was shown, as a reward on it remembers."""

    query_key: int
    segment: int
    position: int
    """In its low POSITION_BITS. Above them is PINNED, or on a first page its incoming rank from 1, or else zero."""
    cohort: int
    person: int


POSITION_BITS, PINNED = 21, 2047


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
    """See `core.lift`."""
    holdout: bool = False
    pins: dict[int, int] | None = None
    """From a candidate's index to its place on this page."""
    request_id: str | None = None
    region: str | None = None
    context: Features | None = None
    values: list[float] | None = None
    erased: bool = False
    """Its sender has been forgotten. What is left names nobody, and is not archived."""
    former_key: int = 0
    """The key that Rankvane 0.1.0 gave this spelling, if that was another: see `core.former_keys`."""

    @property
    def query_key(self) -> int:
        return self.listing.query_key

    @property
    def offset(self) -> int:
        return self.listing.offset

    @property
    def constraints(self) -> Constraints:
        return Constraints(self.pins or {})

    @property
    def person(self) -> int:
        """Return 16 bits each of the user's hash and the session's: enough to tell one person from several."""
        return int.from_bytes(self.user[:2] + (self.session[:2] or b"\0\0"))

    def full_context(self) -> Features:
        return {**(self.context or {}), "region": self.region} if self.region else self.context or {}


# In place of a hash, in an experiment's records.
ERASED_PERSON = bytes(8)

# In place of an A/B arm's index.
INTERLEAVED, MISSING_RANKING = -1, -2


class Trial(NamedTuple):
    """An entry's part in an experiment."""

    number: int
    arm: int
    owners: bytes = b""
    """For interleaving, float32 for each shown candidate: see `interleaving.outcomes`."""


class Entry(Struct, array_like=True):
    """Decisions that were made together, with all it takes to recompute their orders and propensities."""

    policy: SinglePolicy
    decisions: list[Decision]
    shown: bytes
    """uint16: the index of each shown candidate, decision after decision."""
    location: bytes
    """float32 for each candidate, as are `spread` and, if it is not empty, `multiplier`. See `Prediction`."""
    spread: bytes
    multiplier: bytes
    experience: bytes
    """float32 for each decision."""
    arm: Arm | None
    features: bytes = b""
    """Packed apart and stored beside the rest, so that only what needs them pays to read them."""
    trial: Trial | None = None
    traces: bytes = b""
    """Those of linear rankers, likewise apart. They hold the numeric features, so `features` is then left empty."""
    holdout: float = 0
    """The chance that a search by someone in particular would have been in the holdout instead."""


class Outcomes(NamedTuple):
    """What came of an entry."""

    entry: EntryId
    events: list[tuple[int, int, int]]
    """Each a decision's place in it, a document's key and a reward slot."""
    weights: bytes
    impressions: Sequence[bytes] = ()
    """For each event: REWARD_IMPRESSION, then REWARD_VALUE if it has one, then one byte if it was late."""
    credited: bytes = b""
    skew_ms: int = 0
    """The time of day less the shard's time, when the entry was logged."""

    @property
    def wall_ms(self) -> int:
        return self.entry.ms + self.skew_ms

    def details(self) -> list["Details"]:
        return list(map(_unpack_details, self.impressions))


class Details(NamedTuple):
    """What is stored with one reward."""

    position: int
    value: float | None
    late: bool
    """Whether it came after the click window."""


class LateConversion(NamedTuple):
    """A conversion that came after its decision's click window."""

    time_ms: int
    entry: EntryId
    place: int
    slot: int
    position: int
    value: float | None


class Visit(NamedTuple):
    """Who made a search, and which arms owned its places."""

    person: bytes
    offset: int
    owners: bytes


class Credited(Struct, array_like=True):
    """What an experiment has taken from a settled entry, and needs in order to take a late conversion."""

    number: int
    arm: int
    visits: dict[int, Visit]
    """By place, for the decisions that had a reward."""
    events: list[tuple[int, int, int]]


class ConversionIndex(Struct, array_like=True):
    """Entries that settled together, and whose rewards are kept for late conversions."""

    rewards_so_far: int
    """How many the shard had accepted by then."""
    entries: list[EntryId]


class ImpressionIndex(Struct, array_like=True):
    """The little that a click needs of an entry, so that checking one never reads the entry itself."""

    query_keys: list[int]
    segments: list[int]
    offsets: list[int]
    cohorts: list[int]
    people: list[int]
    shown_counts: list[int]
    shown_keys: bytes
    """uint64: the key of each shown document, decision after decision."""
    window_ms: int = 1 << 40
    shown_indexes: bytes = b""
    """uint16 for each shown document: what goes above its position in an `Impression`."""


# A reward is the three parts below, end to end. The first is big-endian so that rewards sort in log order.
REWARD_ENTRY = struct.Struct(">QI")
REWARD_IDENTITY = struct.Struct("<HQB")
REWARD_IMPRESSION = struct.Struct("<QQIQI")
REWARD_VALUE = struct.Struct("<d")
REWARD = np.dtype(
    [
        *[("ms", ">u8"), ("sequence", ">u4")],
        *[("decision", "<u2"), ("document", "<u8"), ("slot", "u1")],
        *[("query", "<u8"), ("segment", "<u8"), ("position", "<u4"), ("cohort", "<u8"), ("person", "<u2", 2)],
    ]
)
# In an entry's hash of rewards: the weights of its decisions, if some were discounted.
WEIGHTS_FIELD = b"weights"
# Likewise their views, if some had a filtered list.
VIEWS_FIELD = b"views"
CREDITED_FIELD = b"credited"

_ENTRY = msgspec.msgpack.Decoder(Entry)
encode = msgspec.msgpack.Encoder().encode
unpack_ids = msgspec.msgpack.Decoder(list[str]).decode
decode_impression_index = msgspec.msgpack.Decoder(ImpressionIndex).decode


def pack_reward(
    entry: EntryId, place: int, document: int, slot: int, impression: Impression | None
) -> tuple[bytes, ...]:
    """Return the three parts of a stored reward: its entry, its identity and its impression."""
    packed_impression = REWARD_IMPRESSION.pack(*impression) if impression else b""
    return REWARD_ENTRY.pack(*entry), REWARD_IDENTITY.pack(place, document, slot), packed_impression


def _unpack_details(packed: bytes) -> Details:
    valued, late = divmod(len(packed) - REWARD_IMPRESSION.size, REWARD_VALUE.size)
    value = REWARD_VALUE.unpack_from(packed, REWARD_IMPRESSION.size)[0] if valued else None
    return Details(REWARD_IMPRESSION.unpack_from(packed)[2] % (1 << POSITION_BITS), value, bool(late))


def unpack_late(packed: bytes) -> LateConversion:
    """Decode a late conversion: its time as a REWARD_VALUE, a reward's first two parts, then its details."""
    identity_at = REWARD_VALUE.size + REWARD_ENTRY.size
    place, _, slot = REWARD_IDENTITY.unpack_from(packed, identity_at)
    entry = EntryId(*REWARD_ENTRY.unpack_from(packed, REWARD_VALUE.size))
    position, value, _ = _unpack_details(packed[identity_at + REWARD_IDENTITY.size :])
    return LateConversion(int(REWARD_VALUE.unpack_from(packed)[0]), entry, place, slot, position, value)


def pack_entry(entry: Entry) -> tuple[bytes, bytes]:
    """Return an entry's bytes, and its attachment, which is empty if it has neither features nor traces."""
    attachment = encode((entry.features, entry.traces)) if entry.features or entry.traces else b""
    return codec.compress(encode(replace(entry, features=b"", traces=b""))), attachment


def unpack_entry(packed: bytes, attachment: bytes | None = None) -> Entry:
    entry = _ENTRY.decode(codec.decompress(packed))
    if attachment:
        entry.features, entry.traces = msgspec.msgpack.decode(attachment)
    return entry


def pinned_results(decisions: Sequence[Decision], shown: Ints) -> Flags:
    """Say of each shown result of these decisions whether a rule put it there."""
    pinned, start = np.zeros(len(shown), bool), 0
    for decision in decisions if any([each.pins for each in decisions]) else ():  # noqa: C419
        own = slice(start, start := start + decision.shown_count)
        pinned[own] = ~decision.constraints.free(decision.size)[shown[own]]
    return pinned
