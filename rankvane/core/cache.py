"""A worker's short-lived cache of what one shard has learned."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from rankvane.arrays import Floats
from rankvane.contract.page import Page
from rankvane.models.batches import SearchBatch
from rankvane.models.counters.beliefs import BeliefCache
from rankvane.models.counters.model import COUNTERS
from rankvane.models.registry import model_of, models_of
from rankvane.models.sharing.priors import SharedPriors
from rankvane.models.state import State
from rankvane.policies.base import Policy, Prediction
from rankvane.policies.counters.prior import Prior
from rankvane.records.log import Decision
from rankvane.records.surface import Surface

# Counters are `count_delay_s` old by design, so under steady traffic they may be up to half as old again.
_FRESH_S = 0.25, 2.5
# With gaps this long there is time to read Redis for every search.
_QUIET_S = 0.1
# What other queries say of a list changes slowly, and costs more to read, so it is kept this many times as long.
_SHARED_FRESHNESS = 8
_NO_PRIOR = Prior()


def load_parameters(surface: Surface, first_shard: State, previous: Mapping[str, Any]) -> dict[str, Any]:
    """Read the parameters of each model that the surface uses, by the model's name."""
    return {each.source: each.load(first_shard, surface, previous.get(each.source)) for each in models_of(surface)}


class ModelCache:
    """Holds the models' parameters and the counters' beliefs. It is emptied whole when it is old."""

    def __init__(
        self, surface: Surface, state: State, read_parameters: Callable[[], dict[str, Any]], shared: SharedPriors
    ) -> None:
        self._state, self._read_parameters = state, read_parameters
        self._fresh_s = min(max(surface.count_delay_ms / 2000, _FRESH_S[0]), _FRESH_S[1])
        self._expires = self._shared_expires = self._used_at = -math.inf
        self.parameters: dict[str, Any] = {}
        self.counters = BeliefCache(state, _NO_PRIOR, surface.reward_weights, shared)

    @property
    def size(self) -> int:
        """Return roughly how many bytes it holds."""
        return self.counters.size + self.counters.shared.size

    def clear(self) -> None:
        self.counters.shared.clear()
        self._clear_counters()

    def _clear_counters(self) -> None:
        prior, former = self.parameters.get(COUNTERS.source, _NO_PRIOR), self.counters
        self.counters = BeliefCache(self._state, prior, former.weights, former.shared)

    def begin_batch(self) -> None:
        """Read the parameters again if they are old, or if traffic is light enough to afford it."""
        now = time.monotonic()
        quiet = now - self._used_at > _QUIET_S
        if now > self._expires or quiet:
            self.parameters, self._expires = self._read_parameters(), now + self._fresh_s
            self._clear_counters()
        if quiet:
            self.counters.shared.clear()
        if quiet or now > self._shared_expires:
            self.counters.shared.age()
            self._shared_expires = now + _SHARED_FRESHNESS * self._fresh_s
        self._used_at = now

    def predict(
        self, policy: Policy, decisions: Sequence[Decision], pages: Sequence[Page], explore: bool = True
    ) -> Prediction:
        searches = SearchBatch(decisions, pages, self.counters, explore)
        return model_of(policy).predict(self.parameters[policy.source], policy, searches)

    def explain(self, policy: Policy, decision: Decision, page: Page) -> dict[str, Floats]:
        searches = SearchBatch([decision], [page], self.counters)
        return model_of(policy).explain(self.parameters[policy.source], policy, searches)
