from collections.abc import Sequence
from typing import Annotated, ClassVar

import msgspec
import numpy as np

from rankvane.arrays import Floats
from rankvane.policies.registry import SinglePolicy

_LEAST_BATCH = 20
_BISECTIONS = 50


class Portfolio(msgspec.Struct, tag_field="name", tag="portfolio", forbid_unknown_fields=True, frozen=True):
    """Move traffic to the policy with the highest upper bound on its reward (Azar, Lazaric and Brunskill 2013)."""

    name: ClassVar[str] = "portfolio"
    policies: Annotated[
        dict[Annotated[str, msgspec.Meta(min_length=1, max_length=64)], SinglePolicy],
        msgspec.Meta(min_length=1, max_length=16),
    ]
    shares: dict[str, Annotated[float, msgspec.Meta(ge=0, le=1e9)]] | msgspec.UnsetType = msgspec.UNSET
    """With these, traffic is split in fixed proportions."""

    def __post_init__(self) -> None:
        if self.shares is not msgspec.UNSET and (
            self.shares.keys() != self.policies.keys() or not any(self.shares.values())
        ):
            raise ValueError("`shares` needs a number for each of `policies`, and not all zero")

    def fixed_shares(self) -> dict[str, float] | None:
        """Return `shares` scaled to add up to 1, or None if they are to be learned."""
        return {name: each / sum(self.shares.values()) for name, each in self.shares.items()} if self.shares else None

    @property
    def learns(self) -> bool:
        return not self.shares or any(each.learns for each in self.policies.values())


AnyPolicy = SinglePolicy | Portfolio


def members_of(policy: AnyPolicy) -> list[SinglePolicy]:
    return list(policy.policies.values()) if isinstance(policy, Portfolio) else [policy]


class Record(msgspec.Struct):
    """One policy's rewards. Later ones weigh more, since a policy that learns should not be judged on its start."""

    decisions: int = 0
    weight: float = 0
    reward: float = 0
    squared_reward: float = 0

    @property
    def mean(self) -> float:
        return self.reward / self.weight if self.weight else 0.0

    def add(self, rewards: Floats, weights: Floats) -> None:
        self.decisions += len(rewards)
        self.weight += float(weights.sum())
        self.reward += float(weights @ rewards)
        self.squared_reward += float(weights @ rewards**2)


def shares(records: Sequence[Record], in_flight: int) -> list[float]:
    """Split the decisions to come as picking the highest bound each time would, if no reward came meanwhile.

    Rewards come a whole click window late. Sending all to the present leader would spend that window on one guess.
    """
    total, weight = sum(each.decisions for each in records), sum(each.weight for each in records)
    variance = sum(each.squared_reward - each.reward * each.mean for each in records) / (weight or 1)
    means = np.array([each.mean for each in records])
    # Rewards that never vary within a policy still leave open how they would.
    variance = max(variance, means.max() ** 2 / (total + 1))
    if not variance:
        return [1 / len(records)] * len(records)
    # Rewards are weighted by the total when they came, so an old record loses its certainty and is tried again.
    trials = np.array([min(2 * each.weight / total, each.decisions) for each in records])
    batch, boldness = max(in_flight, total / 50, _LEAST_BATCH), variance * np.log(total + 2)

    def wanted(bound: float) -> Floats:
        extra: Floats = np.maximum(boldness / (bound - means) ** 2 - trials, 0)
        return extra

    low, high = means.max(), means.max() + np.sqrt(boldness * len(records) / batch)
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        low, high = (middle, high) if wanted(middle).sum() > batch else (low, middle)
    split: list[float] = (wanted(high) / wanted(high).sum()).tolist()
    return split
