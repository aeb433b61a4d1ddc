"""Say why each result is where it is."""

import numpy as np

from rankvane.arrays import Floats
from rankvane.contract.messages import Explanation, Reason
from rankvane.engine.beliefs import counters_of
from rankvane.engine.cache import BeliefCache
from rankvane.engine.contests import gather, glm_inputs
from rankvane.engine.deciding import Decided, arrange
from rankvane.policies.base import Contest
from rankvane.policies.incoming import Incoming
from rankvane.policies.rankers.base import Ranker
from rankvane.policies.rankers.model import rank_feature
from rankvane.policies.supplied import Supplied
from rankvane.store.records import MISSING_RANKING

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
    contest = gather(policy, [decision], [page], cache)
    [best_order] = arrange([decision], policy.best_scores(contest))
    influences = _contributions(policy, contest, cache) if isinstance(policy, Ranker) else {}
    if contest.source in ("gains", "ranking", "features"):
        contest = gather(Incoming(), [decision], [page], cache)
    [estimates] = contest.estimate()
    [doubts] = (contest.quantile(np.ones(1)) - contest.quantile(-np.ones(1))) / 2
    prior, known = cache.knowledge({decision.query_key})
    _, [counters] = counters_of([decision.query_key], contest.draws.documents, known)
    if contest.source == "glm":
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


def _contributions(ranker: Ranker, contest: Contest, cache: BeliefCache) -> dict[str, Floats]:
    """By name: what it adds to each candidate's score, against the average candidate."""
    assert contest.played
    model, play = cache.published.rankers.get(ranker.key) or ranker.start(), contest.played.play
    weights, values = model.raw_weights(), play.values[0].astype(float)
    parts = {f"features.{name}": weights.get(name, 0) * values[:, at] for at, name in enumerate(play.names)}
    parts["incoming_rank"] = model.weights[0] * rank_feature(len(values))
    return {name: part - part.mean() for name, part in parts.items()}


def _rounded(number: object) -> float:
    return float(f"{number:.4g}")
