"""What is stored of a query so that other queries can learn from it."""

import msgspec
import numpy as np

from rankvane.arrays import Records
from rankvane.policies.sharing.pools import SHARED

EXAMPLE_DOCUMENTS = 24


class Profile(msgspec.Struct, array_like=True):
    """A query's clicks as its pools have them."""

    key: int
    packed_documents: bytes
    """SHARED records. The first has its totals."""
    packed_pools: bytes
    """uint32 for each: see `pool_keys`."""
    seen_s: int
    sole_person: int | None = None
    """The mark of the only person who has searched it, which is zero for nobody in particular."""
    text: str = ""
    """Only once three people have searched it."""
    left: bytes = b""
    """A flag for each cluster: whether it stays out of it, because the others there are clicked differently."""

    @property
    def documents(self) -> Records:
        return np.frombuffer(self.packed_documents, SHARED)


class SampledFeatures(msgspec.Struct, array_like=True):
    """The standardised features of a query's documents in one search."""

    names: list[str] = []
    values: bytes = b""
    """float16, document after document."""


class ProfileUpdate(msgspec.Struct, array_like=True):
    """A query's latest counts, on their way from its shard to the pools."""

    profile: Profile
    searched: bool
    """Whether its pools are those of a search. Otherwise they are a guess, and any stored ones are better."""
    restarted: bool
    features: SampledFeatures


class Example(msgspec.Struct, array_like=True):
    """One query of the sample that trust is fitted to. It has no words and no ids."""

    documents: bytes
    """SHARED records, with no keys."""
    features: SampledFeatures
    signals: bytes
    """float16, document after document."""
    support: list[float]
    kind: int


class SharingProgress(msgspec.Struct):
    """How far a shard's learner has got with sharing."""

    warm_cursor: int | None = 0
    """Its place in one pass over the counters, which shares those that were stored before. None when it is done."""
    updates_made: float = 0
    """Lately, as of `updates_ms`."""
    updates_ms: int = 0
    # The rest are the first shard's.
    profiles: int = 0
    sweep_cursor: int = 0
    swept_profiles: int = 0
    swept_ms: int = 0
    examples: int = 0
    """How many were ever stored. `fitted_examples` is that number at the latest fit."""
    fitted_examples: int = 0
    fitted_ms: int = 0

    @property
    def is_scanning(self) -> bool:
        """Say whether a pass over the counters or the profiles is under way."""
        return bool(self.warm_cursor or self.sweep_cursor)


decode_profile = msgspec.msgpack.Decoder(Profile).decode
decode_example = msgspec.msgpack.Decoder(Example).decode
