"""An experiment as it is stored."""

from functools import cached_property

import msgspec

from rankvane.contract.experiments import ArmResult, ExperimentSettings
from rankvane.experiments.design import Design
from rankvane.policies.portfolio import AnyPolicy, members_of
from rankvane.policies.supplied import Supplied


class Experiment(msgspec.Struct, dict=True):
    """An experiment's settings, and what has happened to it since it started."""

    name: str
    number: int
    """Among those of its surface."""
    settings: ExperimentSettings
    slots: tuple[str, ...]
    started_ms: int
    stopped_ms: int | None = None
    halted: dict[str, ArmResult] = {}
    """The arms that the guardrail stopped, each with its result at that time."""
    promoted: str | None = None

    @cached_property
    def design(self) -> Design:
        return Design(self.settings.method, len(self.settings.arms), self.slots)

    @cached_property
    def policies(self) -> list[AnyPolicy]:
        return list(self.settings.arms.values())

    @cached_property
    def live(self) -> list[int]:
        """Return the indexes of the arms that the guardrail has not stopped."""
        return [arm for arm, name in enumerate(self.settings.arms) if name not in self.halted]

    @cached_property
    def rankings(self) -> set[str]:
        """Return the names of the rankings that a request must have to take part."""
        members = [each for arm in self.live for each in members_of(self.policies[arm])]
        return {each.ranking for each in members if isinstance(each, Supplied)}

    @cached_property
    def arm_states(self) -> list[str]:
        """Name the arms' own states. If any A/B arm learns, each has one, so that none lives off another."""
        apart = self.settings.method == "ab" and any(policy.learns for policy in self.policies)
        return [f"{self.settings.surface}/{self.number}.{arm}" for arm in range(len(self.policies) * apart)]
