"""Answer searches with a mix of an experiment's arms."""

from itertools import chain

import numpy as np

from rankvane.arrays import Flags, Floats, Ints
from rankvane.contract.page import Page
from rankvane.core.cache import ModelCache
from rankvane.core.decide import Decided, pick, traces_of
from rankvane.interleaving.mixing import interleave
from rankvane.interleaving.team_draft import NOBODY
from rankvane.models.batches import SearchBatch
from rankvane.models.portfolio import choose_policies
from rankvane.policies.incoming import Incoming
from rankvane.policies.portfolio import AnyPolicy
from rankvane.policies.rankers.trace import RankerTrace
from rankvane.records.experiment import Experiment
from rankvane.records.log import INTERLEAVED, Decision, Trial
from rankvane.records.surface import Surface


def decide_interleaved(
    decisions: list[Decision], pages: list[Page], surface: Surface, experiment: Experiment, cache: ModelCache
) -> Decided:
    """Score the searches under each live arm, and mix the arms' orders into one page for each."""
    method, live = experiment.design.method, experiment.live
    assert method != "ab"
    cache.begin_batch()
    prediction = cache.predict(Incoming(), decisions, pages)
    free, places = SearchBatch(decisions, pages, cache.counters).free_places()
    scores, chosen = np.zeros((len(live), *free.shape)), np.array([free] * len(live))
    traces = []
    for team, arm in enumerate(live):
        traces += _score(experiment.policies[arm], decisions, pages, surface, cache, scores[team], chosen[team])
    orders: Ints = np.where(free, -scores, np.inf).argsort(kind="stable")
    seeds = np.array([decision.seed for decision in decisions], np.uint64)
    shown, owners = interleave(method, orders, chosen.sum(axis=2), places, seeds)

    for row, decision in enumerate(decisions):
        if decision.pins:
            owner_of = dict(zip(shown[row], owners[row], strict=True))
            shown[row] = decision.constraints.apply(shown[row])[: decision.shown_count]
            owners[row] = [owner_of.get(index, NOBODY) for index in shown[row]]
    flat = np.fromiter(chain.from_iterable(owners), np.float32)
    if len(live) < experiment.design.arms:
        flat = np.array([*live, NOBODY], np.float32)[flat.astype(int)]
    trial = Trial(experiment.number, INTERLEAVED, flat.tobytes())
    return Decided(Incoming(), None, pages, decisions, shown, prediction, trial, traces)


def _score(
    policy: AnyPolicy,
    decisions: list[Decision],
    pages: list[Page],
    surface: Surface,
    cache: ModelCache,
    scores: Floats,
    chosen: Flags,
) -> list[RankerTrace]:
    """Fill in one arm's scores, and clear `chosen` for candidates that its supplied ranking leaves out."""
    traces = []
    for member, _, rows in choose_policies(policy, decisions, surface, cache.parameters, explore=True):
        if not isinstance(member, Incoming):
            prediction = cache.predict(member, pick(decisions, rows), pick(pages, rows))
            own, at = member.scores(prediction), np.array(rows)
            scores[at, : own.shape[1]] = own
            if prediction.listed is not None:
                chosen[at, : own.shape[1]] &= prediction.listed
            traces += traces_of(prediction, rows)
    return traces
