"""A surface as it is stored: its settings, and what must outlive a change to them."""

from functools import cached_property

import msgspec

from rankvane.contract.messages import CLICK
from rankvane.contract.settings import Settings
from rankvane.errors import invalid
from rankvane.policies.base import Source
from rankvane.policies.counters.table import MAX_REWARD_TYPES
from rankvane.policies.portfolio import Portfolio
from rankvane.store.summary import Allocation

# Closing a bucket takes the learner a few milliseconds.
_SHORTEST_BUCKET_MS = 50


class Surface(msgspec.Struct, dict=True, eq=False):
    name: str
    settings: Settings
    slots: list[str]
    """Every reward type that it has had. Counters are kept by slot, so this list only grows."""
    lift_epoch: int
    """Goes up with the policy, the holdout or the rewards. Lift and a portfolio's records then start again."""

    @classmethod
    def create(cls, name: str, settings: Settings) -> "Surface":
        return cls(name, settings, [CLICK], 0).with_settings(settings)

    def with_settings(self, settings: Settings) -> "Surface":
        slots = self.slots + [kind for kind in settings.rewards if kind not in self.slots]
        if len(slots) > MAX_REWARD_TYPES:
            raise invalid(
                f"`rewards`: a surface counts at most {MAX_REWARD_TYPES} types in its lifetime, and this one "
                f"has had {', '.join(self.slots)}; use a new surface"
            )
        changed = any(
            getattr(settings, name) != getattr(self.settings, name) for name in ("policy", "holdout", "rewards")
        )
        return Surface(self.name, settings, slots, self.lift_epoch + changed)

    @cached_property
    def sources(self) -> set[Source]:
        policy = self.settings.policy
        return {each.source for each in (policy.policies.values() if isinstance(policy, Portfolio) else [policy])}

    @cached_property
    def learns_on_settling(self) -> bool:
        return self.sources != {"counters"} or isinstance(self.settings.policy, Portfolio)

    def allocation(self, stored: Allocation | None) -> Allocation | None:
        """A portfolio's present shares, which are equal until the learner has set them. None for other policies."""
        policy = self.settings.policy
        if not isinstance(policy, Portfolio):
            return None
        if stored and stored.epoch == self.lift_epoch:
            return stored
        equal = dict.fromkeys(policy.policies, 1 / len(policy.policies))
        return Allocation(self.lift_epoch, equal, next(iter(equal)))

    @cached_property
    def reward_weights(self) -> list[float]:
        return [self.settings.rewards.get(kind, 0.0) for kind in self.slots]

    @cached_property
    def detects_events(self) -> bool:
        return self.settings.events.mode in ("classifier", "signal")

    @cached_property
    def bucket_ms(self) -> int:
        return max(round(self.settings.events.bucket_s * 1000), _SHORTEST_BUCKET_MS)

    @cached_property
    def click_window_ms(self) -> int:
        return round(self.settings.click_window_s * 1000)

    @cached_property
    def count_delay_ms(self) -> int:
        return round((self.settings.count_delay_s or 0) * 1000)

    @cached_property
    def conversion_window_ms(self) -> int:
        """Zero where only clicks count, so that nothing is kept for conversions that cannot come."""
        converts = any(kind != CLICK for kind in self.settings.rewards)
        return round(self.settings.conversion_window_s * 1000) if converts else 0
