"""Say why each result is where it is."""

import numpy as np

from rankvane.contract.messages import Explanation, Reason, RelatedQuery
from rankvane.core.cache import ModelCache
from rankvane.core.decide import Decided, arrange
from rankvane.models.counters.beliefs import counters_of
from rankvane.models.registry import model_of
from rankvane.models.sharing.priors import QueryLists
from rankvane.models.sharing.related import related_queries
from rankvane.policies.counters.table import SETTLED, since_restart
from rankvane.policies.incoming import Incoming
from rankvane.records.log import MISSING_RANKING

MAX_EXPLAINED = 100
_INFLUENCES_SHOWN = 5


def explain(decided: Decided, row: int, cache: ModelCache) -> tuple[list[Explanation], list[RelatedQuery] | None]:
    """Return an explanation of each result of one decision, and any queries that its own learns with."""
    page = decided.pages[row]
    decision, policy, order = decided.decisions[row], decided.policy, decided.orders[row][:MAX_EXPLAINED]
    if not order:
        return [], None
    if decided.trial:
        # Which arm answered is not for the response to tell.
        policy = Incoming()
    prediction = cache.predict(policy, [decision], [page], explore=False)
    [best_order] = arrange([decision], policy.best_scores(prediction))
    influences, free = cache.explain(policy, decision, page), decision.constraints.free(decision.size)
    if not model_of(policy).link:
        prediction = cache.predict(Incoming(), [decision], [page], explore=False)
    [estimates] = prediction.estimate()
    [uncertainties] = (prediction.quantile(np.ones(1)) - prediction.quantile(-np.ones(1))) / 2
    prior, known = cache.counters.prior, cache.counters.counters({decision.query_key})
    [query], [counters] = counters_of([decision.query_key], prediction.draws.documents, known)
    impressions, clicks = since_restart(counters).T.tolist()
    shared = cache.counters.shared.read(prior, QueryLists.of([decision]))
    shared.disregard(query["phase"] != SETTLED)

    def reason(place: int, index: int) -> Reason:
        if not free[index]:
            return "pinned"
        if decision.holdout:
            return "holdout"
        if decided.trial and decided.trial.arm != MISSING_RANKING:
            return "experiment"
        return policy.fixed_reason or ("best_known" if best_order[place] == index else "exploring")

    def moved_by(index: int) -> dict[str, float]:
        strongest = sorted(influences, key=lambda name: -abs(influences[name][index]))[:_INFLUENCES_SHOWN]
        return {name: rounded for name in strongest if (rounded := round(float(influences[name][index]), 3))}

    explanations = [
        Explanation(
            id=page.sent_ids[index],
            position=decision.offset + place + 1,
            incoming_position=decision.offset + index + 1,
            reason=reason(place, index),
            estimate=_rounded(estimates[index]),
            uncertainty=_rounded(uncertainties[index]),
            prior=_rounded(prior.mean_by_rank.take(decision.offset + index, mode="clip")),
            impressions=impressions[index],
            clicks=clicks[index],
            features=moved_by(index) if influences else None,
            policy=decided.arm.name if decided.arm and not decided.trial else None,
            sources=shared.sources(0, index) or None,
        )
        for place, index in enumerate(order)
    ]
    return explanations, related_queries(cache.counters.shared.state, decision.query_key, shared) or None


def _rounded(number: object) -> float:
    return float(f"{number:.4g}")
