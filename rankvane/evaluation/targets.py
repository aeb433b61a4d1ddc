"""What a policy that is to be evaluated would have shown."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rankvane.arrays import Floats, Ints
from rankvane.draws import Draws
from rankvane.errors import CommandError
from rankvane.evaluation.chances import certain, drawn, picks_by, uniform
from rankvane.evaluation.reward_model import RewardModel
from rankvane.evaluation.slates import Slates
from rankvane.models.counters.model import COUNTERS
from rankvane.models.registry import model_of
from rankvane.policies.base import Prediction
from rankvane.policies.incoming import Incoming
from rankvane.policies.portfolio import AnyPolicy, Portfolio
from rankvane.policies.random import Random
from rankvane.policies.rankers.base import Ranker
from rankvane.policies.supplied import Supplied

_USE_REPLAY = "Pass --method replay or --method queue to let it learn from the log."


class Occasion(NamedTuple):
    """What a target is given for one batch of the log."""

    slates: Slates
    own: Floats | None
    """The logging policy's chances."""
    model: RewardModel
    cells: Ints
    seen: int
    """How many rows came before."""
    rng: np.random.Generator


# Returns chances as in `chances`. None stands for whatever was shown.
Target = Callable[[Occasion], Floats | None]


def as_logged(occasion: Occasion) -> None:
    """Stand, as a target, for whatever the log showed."""
    return None


@dataclass
class PolicyTarget:
    """A target that gives the chances with which a policy would have shown each candidate."""

    policy: AnyPolicy

    def __call__(self, occasion: Occasion) -> Floats:
        return _chances(self.policy, occasion)


def target_of(policy: AnyPolicy) -> Target:
    return PolicyTarget(policy)


def by_weights(slates: Slates, names: list[str], weights: Floats) -> Floats:
    """Return the chances under linear weights: one for each of `names`, or a row of them for each decision."""
    assert slates.features
    features, width = slates.features, slates.candidates.shape[1]
    columns = features.columns_among(names)
    rows, values, columns = features.rows[columns >= 0], features.values[columns >= 0], columns[columns >= 0]
    terms = values * np.broadcast_to(weights, (len(slates), len(names)))[rows // width, columns]
    scores = np.bincount(rows, terms, len(slates) * width).astype(float)
    return certain(slates, picks_by(slates, scores.reshape(-1, width)))


def _chances(policy: AnyPolicy, occasion: Occasion) -> Floats:
    slates, logging = occasion.slates, occasion.slates.logging
    if isinstance(policy, Portfolio):
        if not (shares := policy.fixed_shares()):
            raise CommandError(f"A portfolio without `shares` has no fixed behaviour. {_USE_REPLAY}")
        return sum((share * _chances(policy.policies[name], occasion) for name, share in shares.items()), np.zeros(1))
    if isinstance(policy, Random):
        return uniform(slates)
    if isinstance(policy, Incoming):
        if not slates.ordered:
            raise CommandError("`incoming` needs the caller's order of candidates, which this log does not have.")
        return certain(slates, picks_by(slates, np.zeros(slates.candidates.shape)))
    if logging and policy == logging.policy and (policy.learns or occasion.own is not None):
        return certain(slates, slates.shown) if occasion.own is None else occasion.own
    if isinstance(policy, Ranker):
        if not (policy.weights and slates.features):
            raise CommandError(f"{policy.name} needs `weights`, and a log with features. {_USE_REPLAY}")
        return by_weights(slates, list(policy.weights), np.array(list(policy.weights.values()), float))
    if isinstance(policy, Supplied):
        raise CommandError("The log has a `supplied` ranking only where it was played. Compare it by an experiment.")
    if logging and model_of(policy) is model_of(logging.policy):
        return drawn(slates, policy, logging.prediction, occasion.rng)
    if model_of(policy) is not COUNTERS:
        raise CommandError(f"The log has no beliefs of the kind that this {policy.name} acts on. {_USE_REPLAY}")
    return drawn(slates, policy, _prediction_from_model(occasion), occasion.rng)


def _prediction_from_model(occasion: Occasion) -> Prediction:
    """Where the log has no counters, the policy acts on what earlier batches of the log have shown."""
    slates, shape = occasion.slates, (len(occasion.slates), occasion.slates.candidates.shape[1])
    factors, evidence = (np.broadcast_to(each, shape) for each in occasion.model.by_candidate(occasion.cells))
    sizes = np.broadcast_to((slates.candidates >= 0).sum(axis=1), len(slates)).tolist()
    experience = np.broadcast_to(evidence.sum(axis=1, keepdims=True), (len(slates), 1))
    nothing = np.zeros((1, 1), np.uint64)
    return Prediction("gamma", factors, evidence**-0.5, None, experience, sizes, Draws(nothing, nothing))
