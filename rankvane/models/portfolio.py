"""How a portfolio shares out its traffic. It predicts nothing itself: it picks the policy whose model does."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import msgspec
import numpy as np

from rankvane.models.base import Model, Needs
from rankvane.models.batches import TrainingBatch
from rankvane.models.state import PROGRESS, State
from rankvane.policies.portfolio import AnyPolicy, Portfolio, Record, shares
from rankvane.policies.registry import SinglePolicy
from rankvane.records.log import Arm, Decision, encode
from rankvane.records.summary import SUMMARY_FIELD, Allocation, decode_summary
from rankvane.records.surface import Surface


class PortfolioModel(Model[Allocation | None]):
    """Keeps each policy's record of rewards, and stores the shares of traffic that follow from them."""

    source, needs = "portfolio", Needs(settled=True, unclicked=True)

    def serves(self, surface: Surface) -> bool:
        return isinstance(surface.settings.policy, Portfolio)

    def load(self, state: State, surface: Surface, previous: Allocation | None = None) -> Allocation | None:
        [stored] = state.get(PROGRESS, ["allocation"])
        return msgspec.msgpack.decode(stored, type=Allocation) if stored else None

    def learn(self, state: State, batch: TrainingBatch) -> None:
        """Add the decisions to each policy's record, and share out the traffic again."""
        surface, summary, policy = batch.surface, batch.summary, batch.surface.settings.policy
        if not (batch.settled and isinstance(policy, Portfolio)):
            return
        if summary.portfolio_epoch != surface.lift_epoch or not summary.portfolio:
            summary.portfolio_epoch, summary.portfolio = surface.lift_epoch, {arm: Record() for arm in policy.policies}
        records = summary.portfolio
        fair = [(arm, each) for each in batch.settled if (arm := each.entry.arm) and not each.decision.holdout]
        lateness = sum(record.decisions for record in records.values()) + len(fair)
        for name, record in records.items():
            own = [each for arm, each in fair if (arm.epoch, arm.name) == (surface.lift_epoch, name)]
            rewards = np.array([sum(each.rewards(surface.reward_weights).values()) for each in own], float)
            record.add(rewards, lateness * np.array([each.weight for each in own], float))
        split = shares(list(records.values()), batch.open_decisions * surface.shard_count)
        best = max(records, key=lambda name: records[name].mean)
        allocation = Allocation(surface.lift_epoch, dict(zip(records, split, strict=True)), best)
        state.put(PROGRESS, {"allocation": encode(allocation)})

    def copy(self, state: State, surface: Surface, origin_state: State, origin: Surface) -> None:
        stored = self.load(origin_state, origin)
        if stored and stored.epoch == origin.lift_epoch and origin.settings.policy == surface.settings.policy:
            ours, theirs = (decode_summary(*each.get(PROGRESS, [SUMMARY_FIELD])) for each in (state, origin_state))
            ours.portfolio = theirs.portfolio
            ours.portfolio_epoch = stored.epoch = surface.lift_epoch
            state.put(PROGRESS, {"allocation": encode(stored), SUMMARY_FIELD: encode(ours)})


PORTFOLIO = PortfolioModel()


def present_allocation(policy: Portfolio, surface: Surface, stored: Allocation | None) -> Allocation:
    """Return a portfolio's shares, which are equal until the learner has set them."""
    if fixed := policy.fixed_shares():
        return Allocation(surface.lift_epoch, fixed, max(fixed, key=fixed.__getitem__))
    if stored and stored.epoch == surface.lift_epoch and policy == surface.settings.policy:
        return stored
    equal = dict.fromkeys(policy.policies, 1 / len(policy.policies))
    return Allocation(surface.lift_epoch, equal, next(iter(equal)))


def choose_policies(
    policy: AnyPolicy, decisions: Sequence[Decision], surface: Surface, parameters: Mapping[str, Any], explore: bool
) -> list[tuple[SinglePolicy, Arm | None, Sequence[int]]]:
    """Return each policy that answers some of the searches, with their rows. Only a portfolio has several."""
    if not isinstance(policy, Portfolio):
        return [(policy, None, range(len(decisions)))]
    allocation = present_allocation(policy, surface, parameters.get(PORTFOLIO.source))
    names, bounds = list(allocation.shares), list(accumulate(allocation.shares.values()))
    rows_of = defaultdict(list)
    for row, decision in enumerate(decisions):
        rows_of[names[bisect(bounds[:-1], decision.seed / 2**64)] if explore else allocation.best].append(row)
    return [
        (policy.policies[name], Arm(allocation.epoch, name, allocation.shares[name]), rows)
        for name, rows in rows_of.items()
    ]
