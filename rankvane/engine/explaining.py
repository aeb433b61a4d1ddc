"""Say why each result is where it is."""

from rankvane.contract.messages import Explanation, Reason
from rankvane.contract.page import Page
from rankvane.engine.deciding import Decided, arrange
from rankvane.policies.base import Policy
from rankvane.policies.counters.prior import Prior
from rankvane.policies.incoming import Incoming


def explain(page: Page, decided: Decided, row: int, policy: Policy, prior: Prior) -> list[Explanation]:
    decision, beliefs = decided.decisions[row], decided.beliefs
    [best_order] = arrange([decision], beliefs.mean[row : row + 1])

    def reason(place: int, index: int) -> Reason:
        if index in (decision.pins or ()):
            return "pinned"
        if decision.holdout:
            return "holdout"
        if isinstance(policy, Incoming):
            return "caller_order"
        return "best_known" if best_order[place] == index else "exploring"

    return [
        Explanation(
            id=page.sent_ids[index],
            position=decision.offset + place + 1,
            incoming_position=decision.offset + index + 1,
            reason=reason(place, index),
            estimate=_rounded(beliefs.mean[row, index]),
            uncertainty=_rounded(beliefs.mean[row, index] * beliefs.doubt[row, index]),
            prior=_rounded(prior.mean_by_rank.take(decision.offset + index, mode="clip")),
            impressions=int(beliefs.counters["impressions"][row, index]),
            clicks=int(beliefs.counters["clicks"][row, index]),
        )
        for place, index in enumerate(decided.orders[row])
    ]


def _rounded(number: object) -> float:
    return float(f"{number:.4g}")
