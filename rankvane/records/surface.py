"""A surface as it is stored: its settings, and what must outlive a change to them."""

from functools import cached_property

import msgspec
from msgspec.structs import replace

from rankvane.contract.messages import CLICK
from rankvane.contract.settings import Settings
from rankvane.errors import ApiError, invalid
from rankvane.policies.counters.table import MAX_REWARD_TYPES
from rankvane.policies.portfolio import Portfolio
from rankvane.policies.registry import SinglePolicy
from rankvane.records.experiment import Experiment

# Closing a bucket takes the learner a few milliseconds.
_SHORTEST_BUCKET_MS = 50


class Surface(msgspec.Struct, dict=True, eq=False):
    """A surface, one of its shards or an arm state. `split_name` tells them apart."""

    name: str
    settings: Settings
    slots: list[str]
    """Every reward type that it has had. Counters are kept by slot, so this list only grows."""
    lift_epoch: int
    """Goes up with the policy, the holdout or the rewards. Lift and a portfolio's records then start again."""
    experiments: list[Experiment] = []
    """The one that runs, and those whose rewards may still come."""
    experiments_started: int = 0
    shard_count: int = 1

    @classmethod
    def create(cls, name: str, settings: Settings) -> "Surface":
        return cls(name, settings, [CLICK], 0).with_settings(settings)

    def with_settings(self, settings: Settings) -> "Surface":
        if settings != self.settings:
            self.refuse_while_running()
        slots = self.slots + [kind for kind in settings.rewards if kind not in self.slots]
        if len(slots) > MAX_REWARD_TYPES:
            raise invalid(
                f"`rewards`: a surface counts at most {MAX_REWARD_TYPES} types in its lifetime, and this one "
                f"has had {', '.join(self.slots)}; use a new surface"
            )
        changed = any(
            getattr(settings, name) != getattr(self.settings, name) for name in ("policy", "holdout", "rewards")
        )
        epoch, shards = self.lift_epoch + changed, settings.shards or self.shard_count
        return replace(self, settings=settings, slots=slots, lift_epoch=epoch, shard_count=shards)

    def with_experiment(self, experiment: Experiment) -> "Surface":
        if experiment.number > self.experiments_started:
            return replace(self, experiments=[*self.experiments, experiment], experiments_started=experiment.number)
        return replace(self, experiments=[experiment if e.number == experiment.number else e for e in self.experiments])

    def without_experiment(self, number: int) -> "Surface":
        return replace(self, experiments=[each for each in self.experiments if each.number != number])

    def refuse_while_running(self) -> None:
        if self.running:
            message = f"experiment {self.running.name!r} is running on surface {self.name!r}; stop it first"
            raise ApiError("experiment_running", message)

    @cached_property
    def owner(self) -> str:
        """Return the name of the surface that this is, or is a shard or an arm state of."""
        return split_name(self.name)[0]

    @cached_property
    def unsharded_name(self) -> str:
        return self.name.partition("#")[0]

    @cached_property
    def shard(self) -> int:
        return split_name(self.name)[2]

    @cached_property
    def is_first(self) -> bool:
        """Say whether this is the first shard, which has the prior, the models and experiments' results."""
        return not self.shard

    @cached_property
    def is_arm_state(self) -> bool:
        return bool(split_name(self.name)[1])

    @cached_property
    def shards(self) -> list["Surface"]:
        """Return its shards. Each is a `Surface` of its own, with a share of the queries."""
        names = (shard_name(self.unsharded_name, shard, self.shard_count) for shard in range(self.shard_count))
        return [replace(self, name=name) for name in names]

    @cached_property
    def partitions(self) -> list["Surface"]:
        """Return every shard of it and of its arm states."""
        return [each for shard in self.shards for each in shard.with_arms]

    def shard_of(self, query_key: int) -> int:
        # The detector's sketches and groups go by the lower bits.
        return (query_key >> 40) % self.shard_count

    @cached_property
    def running(self) -> Experiment | None:
        return next((each for each in self.experiments if not each.stopped_ms), None)

    @cached_property
    def with_arms(self) -> list["Surface"]:
        """Return itself, then its experiments' arm states. Each is a `Surface` with one arm as its policy."""
        arm_states = [self.arm_state(each, arm) for each in self.experiments for arm in range(len(each.arm_states))]
        return [self, *arm_states] if not self.is_arm_state else [self]

    def arm_state(self, experiment: Experiment, arm: int) -> "Surface":
        settings = replace(self.settings, policy=experiment.policies[arm])
        name = shard_name(experiment.arm_states[arm], self.shard, self.shard_count)
        return Surface(name, settings, self.slots, 0, [experiment], 0, self.shard_count)

    @cached_property
    def members(self) -> dict[str, SinglePolicy]:
        """Return the policies that use its learned state: its own, under no name, and any interleaved arms."""
        named = {"": self.settings.policy}
        if self.running and not self.running.arm_states:
            named |= self.running.settings.arms
        members: dict[str, SinglePolicy] = {}
        for name, policy in named.items():
            inner = policy.policies if isinstance(policy, Portfolio) else {"": policy}
            members |= {".".join(filter(None, (name, label))): each for label, each in inner.items()}
        return members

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
        """Return zero where only clicks count, so that nothing is kept for conversions."""
        converts = any(kind != CLICK for kind in self.settings.rewards)
        return round(self.settings.conversion_window_s * 1000) if converts else 0


def split_name(name: str) -> tuple[str, str, int]:
    """Split a name into the surface's, the arm state's if any, and the shard's number.

    >>> split_name("shop"), split_name("shop/3.1#2of4")
    (('shop', '', 0), ('shop', '3.1', 2))
    """
    whole, _, shard = name.partition("#")
    surface, _, arm_state = whole.partition("/")
    return surface, arm_state, int(shard.partition("of")[0] or 0)


def shard_name(whole: str, shard: int, shards: int) -> str:
    return f"{whole}#{shard}of{shards}" if shard else whole
