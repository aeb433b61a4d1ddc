"""Say why each result is where it is."""

import numpy as np

from rankvane.arrays import Floats
from rankvane.contract.messages import Explanation, Reason
from rankvane.core.cache import BeliefCache
from rankvane.core.decide import Decided, arrange
from rankvane.models.base import gather, glm_inputs
from rankvane.models.counters.beliefs import counters_of
from rankvane.policies.base import Prediction
from rankvane.policies.incoming import Incoming
from rankvane.policies.rankers.base import Ranker
from rankvane.policies.rankers.weights import rank_feature
from rankvane.policies.supplied import Supplied
from rankvane.records.log import MISSING_RANKING

MAX_EXPLAINED = 100
_INFLUENCES_SHOWN = 5


def explain(decided: Decided, row: int, cache: BeliefCache) -> list[Explanation]:
    page = decided.pages[row]
    decision, policy, order = decided.decisions[row], decided.policy, decided.orders[row][:MAX_EXPLAINED]
    if not order:
        return []
    if decided.trial:
        # Which arm answered is not for the response to tell.
        policy = Incoming()
    prediction = gather(policy, [decision], [page], cache)
    [best_order] = arrange([decision], policy.best_scores(prediction))
    influences = _contributions(policy, prediction, cache) if isinstance(policy, Ranker) else {}
    if prediction.source in ("gains", "ranking", "features"):
        prediction = gather(Incoming(), [decision], [page], cache)
    [estimates] = prediction.estimate()
    [doubts] = (prediction.quantile(np.ones(1)) - prediction.quantile(-np.ones(1))) / 2
    prior, known = cache.knowledge({decision.query_key})
    _, [counters] = counters_of([decision.query_key], prediction.draws.documents, known)
    if prediction.source == "glm":
        influences = cache.published.glm.influences(glm_inputs([decision], [page], cache))

    def reason(place: int, index: int) -> Reason:
        if index in (decision.pins or ()):
            return "pinned"
        if decision.holdout:
            return "holdout"
        if decided.trial and decided.trial.arm != MISSING_RANKING:
            return "experiment"
        if isinstance(policy, Supplied):
            return "supplied"
        if isinstance(policy, Incoming):
            return "caller_order"
        return "best_known" if best_order[place] == index else "exploring"

    def moved_by(index: int) -> dict[str, float]:
        strongest = sorted(influences, key=lambda name: -abs(influences[name][index]))[:_INFLUENCES_SHOWN]
        return {name: rounded for name in strongest if (rounded := round(float(influences[name][index]), 3))}

    return [
        Explanation(
            id=page.sent_ids[index],
            position=decision.offset + place + 1,
            incoming_position=decision.offset + index + 1,
            reason=reason(place, index),
            estimate=_rounded(estimates[index]),
            uncertainty=_rounded(doubts[index]),
            prior=_rounded(prior.mean_by_rank.take(decision.offset + index, mode="clip")),
            impressions=int(counters["impressions"][index]),
            clicks=int(counters["clicks"][index]),
            features=moved_by(index) if influences else None,
            policy=decided.arm[1] if decided.arm and not decided.trial else None,
        )
        for place, index in enumerate(order)
    ]


def _contributions(ranker: Ranker, prediction: Prediction, cache: BeliefCache) -> dict[str, Floats]:
    """By name: what it adds to each candidate's score, against the average candidate."""
    assert prediction.ranked
    model, trace = cache.published.rankers.get(ranker.key) or ranker.start(), prediction.ranked.trace
    weights, values = model.raw_weights(), trace.values[0].astype(float)
    parts = {f"features.{name}": weights.get(name, 0) * values[:, at] for at, name in enumerate(trace.names)}
    parts["incoming_rank"] = model.weights[0] * rank_feature(len(values))
    return {name: part - part.mean() for name, part in parts.items()}


def _rounded(number: object) -> float:
    return float(f"{number:.4g}")
