"""What other queries say of each candidate of a list."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rankvane.arrays import Flags, Floats, Ints, Keys, Records
from rankvane.models.counters.lists import document_keys, padded_log_values
from rankvane.models.sharing.pools import NO_PROFILE, pools_of, read_evidence, read_profiles
from rankvane.models.state import State
from rankvane.policies.counters.posterior import ADJUSTMENT
from rankvane.policies.counters.prior import Prior
from rankvane.policies.counters.table import SETTLED
from rankvane.policies.sharing.evidence import SharedPrior, shared_prior
from rankvane.policies.sharing.pool_keys import CLUSTERS, pool_keys
from rankvane.policies.sharing.trust import SOURCES
from rankvane.records.log import Decision

_NEUTRAL = np.ones(1, ADJUSTMENT).tobytes()
_READ_TOGETHER = 16
_RECORD_OVERHEAD_BYTES = 400


class QueryLists(NamedTuple):
    """Queries with their candidates. The arrays have a row for each, and a document of key zero is padding."""

    keys: Sequence[int]
    texts: Sequence[str]
    documents: Keys
    ranks: Ints
    log_values: Floats | None
    whole: Flags
    """Whether each is a first page with all its candidates. Only those say which pools a query is in."""

    @classmethod
    def of(cls, decisions: Sequence[Decision]) -> "QueryLists":
        documents, sizes = document_keys([each.listing for each in decisions])
        places, offsets = np.arange(documents.shape[1]), np.array([each.offset for each in decisions])
        real = places < np.array(sizes)[:, None]
        keys, texts = [each.query_key for each in decisions], [each.query for each in decisions]
        values = padded_log_values(decisions, real)
        return cls(keys, texts, documents * real, places + offsets[:, None], values, offsets == 0)


class Shared(NamedTuple):
    """What the pools say of some lists."""

    prior: SharedPrior
    adjustments: Records
    """ADJUSTMENT records."""
    experience: Floats
    """For each list: the searches of the queries that behave as its own does."""
    clusters: Keys

    def disregard(self, rows: Flags) -> None:
        """Make the pools say nothing of some lists. What they know is of the meaning before a query's restart."""
        self.adjustments[rows], self.experience[rows], self.prior.log_lifts[rows], self.prior.alike[rows] = 1, 0, 0, 0

    def sources(self, row: int, index: int) -> dict[str, float]:
        """Return what each source multiplies one candidate's prior by, leaving out those that change nothing."""
        factors = dict(zip(SOURCES, np.exp(self.prior.log_lifts[row, index]).tolist(), strict=True))
        if self.prior.alike[row].any():
            factors["cluster"] = float(self.adjustments["lift"][row, index]) / math.prod(factors.values())
        return {name: rounded for name, factor in factors.items() if (rounded := float(f"{factor:.3g}")) != 1}


@dataclass
class _Generation:
    """The packed ADJUSTMENT records and the experience of the lists that were read in one period."""

    lists: dict[Hashable, tuple[bytes, float]] = field(default_factory=dict)
    size: int = 0


class SharedPriors:
    """Reads the first shard's pools, and remembers what they said of each list. They change slowly."""

    def __init__(self, state: State, hash_text: Callable[[str], int]) -> None:
        self.state, self._hash_text = state, hash_text
        self._fresh, self._stale = _Generation(), _Generation()
        self._due: dict[Hashable, Decision] = {}

    @property
    def size(self) -> int:
        """Return roughly how many bytes it holds."""
        return self._fresh.size + self._stale.size

    def age(self) -> None:
        """Forget what is stale, and mark the rest so. A stale list is still served, and soon read again."""
        self._fresh, self._stale, self._due = _Generation(), self._fresh, {}

    def clear(self) -> None:
        self._fresh, self._stale, self._due = _Generation(), _Generation(), {}

    def read(self, prior: Prior, lists: QueryLists) -> Shared:
        """Work out the lists' priors afresh."""
        leading = (lists.documents != 0) & lists.whole[:, None]
        pools = pool_keys(lists.texts, self._hash_text, lists.documents, leading)
        if not lists.whole.all():
            profiles = read_profiles(self.state, lists.keys)
            known = ~lists.whole & np.array([each is not NO_PROFILE for each in profiles], bool)
            pools[known] = pools_of(profiles)[known]
        evidence = read_evidence(self.state, lists.keys, pools, lists.documents)
        # At the query's usual ranks, so that other queries do not undo what the caller has personalised.
        means, strengths = prior.expect(np.where(evidence.own_looks, evidence.usual_ranks, lists.ranks), SETTLED)
        if lists.log_values is not None:
            means = means * prior.for_value(lists.log_values)
        shared, adjustments = shared_prior(evidence, prior.trust, means, strengths), np.empty(means.shape, ADJUSTMENT)
        adjustments["lift"], adjustments["firmness"] = shared.mean / means, shared.strength / strengths
        adjustments["unpooled"] = shared.unpooled
        # A geometric mean, or a small chance of being like a busy cluster would make a rare query explore hard.
        experience = np.expm1((shared.alike * np.log1p(evidence.totals[..., 0])).sum(axis=1))
        return Shared(shared, adjustments, experience, pools[:, CLUSTERS])

    def adjustments(self, prior: Prior, named: Mapping[Hashable, Decision], width: int) -> tuple[Records, Floats]:
        """Return `Shared.adjustments` and `Shared.experience` for searches, each under a name for its list."""
        fresh, stale, due = self._fresh.lists, self._stale.lists, self._due
        unread = {name: each for name, each in named.items() if name not in fresh}
        due.update(unread)
        # A read costs much the same for one list as for several.
        if len(due) >= _READ_TOGETHER or not unread.keys() <= stale.keys():
            shared, self._due = self.read(prior, QueryLists.of(list(due.values()))), {}
            rows = zip(due.items(), shared.adjustments, shared.experience.tolist(), strict=True)
            for (name, each), row, searches in rows:
                fresh[name] = row[: each.size].tobytes(), searches
                self._fresh.size += len(each.listing.packed_ids) + len(fresh[name][0]) + _RECORD_OVERHEAD_BYTES
        found, neutral = [fresh.get(name) or stale[name] for name in named], _NEUTRAL * width
        packed = bytearray().join([row + neutral[len(row) :] for row, _ in found])
        return np.ndarray((len(found), width), ADJUSTMENT, packed), np.array([searches for _, searches in found])
