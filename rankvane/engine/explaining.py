"""Say why each result is where it is."""

from rankvane.contract.messages import Explanation, Reason
from rankvane.contract.page import Page
from rankvane.engine.beliefs import Knowledge, counters_of
from rankvane.engine.deciding import Decided, arrange
from rankvane.policies.base import Policy
from rankvane.policies.incoming import Incoming


def explain(page: Page, decided: Decided, row: int, policy: Policy, knowledge: Knowledge) -> list[Explanation]:
    decision, contest = decided.decisions[row], decided.contest
    [best_order] = arrange([decision], contest.mean[row : row + 1])
    [counters] = counters_of([decision.query_key], contest.draws.documents[row : row + 1], knowledge.queries)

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
            estimate=_rounded(contest.mean[row, index]),
            uncertainty=_rounded(contest.mean[row, index] * contest.doubt[row, index]),
            prior=_rounded(knowledge.prior.mean_by_rank.take(decision.offset + index, mode="clip")),
            impressions=int(counters["impressions"][index]),
            clicks=int(counters["clicks"][index]),
        )
        for place, index in enumerate(decided.orders[row])
    ]


def _rounded(number: object) -> float:
    return float(f"{number:.4g}")
