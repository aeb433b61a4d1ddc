"""One pass over a log, for any number of policies and metrics."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from rankvane.arrays import Floats
from rankvane.errors import CommandError
from rankvane.evaluation.chances import played
from rankvane.evaluation.estimates import Estimates, Sums, groups_of
from rankvane.evaluation.missing_features import check_weights
from rankvane.evaluation.reward_model import RewardModel, cells_of
from rankvane.evaluation.slates import Log, Slates
from rankvane.evaluation.targets import Occasion, PolicyTarget, Target

_FIRST_ROWS = 200


def evaluate(
    log: Log, targets: Mapping[str, Target], metrics: Sequence[str], advance: Callable[[int], None] = lambda rows: None
) -> dict[str, dict[str, Estimates]]:
    """Estimate each target's reward from the log. The result is by target, then by metric."""
    if not log.has_propensities:
        raise CommandError(
            "This log has no propensities, so nothing can be reweighted. --method queue, `rankvane import` and "
            "`rankvane export` need none."
        )
    check_weights(log, [each.policy for each in targets.values() if isinstance(each, PolicyTarget)])
    sums = {name: {metric: Sums() for metric in metrics} for name in targets}
    models, rng, seen = {metric: RewardModel() for metric in metrics}, np.random.default_rng(0), 0
    for slates in _growing(log):
        own, logged = played(slates, slates.logging, rng) if slates.logging else (None, None)
        propensities = slates.propensities if logged is None else _of_shown(slates, logged)
        assert propensities is not None
        cells, groups = cells_of(slates), groups_of(slates.people, seen)
        real, ranked = slates.shown >= 0, slates.places() >= 0
        guesses = {
            metric: (model.by_position(slates) * real, model.by_candidate(cells)[0]) for metric, model in models.items()
        }
        for name, target in targets.items():
            chances = target(Occasion(slates, own, models[metrics[0]], cells, seen, rng))
            weights: Floats = real.astype(float)
            unsupported: Floats | None = np.zeros(real.shape)
            if chances is not None:
                np.divide(_of_shown(slates, chances), propensities, out=weights, where=ranked, dtype=float)
                unsupported = None if logged is None else ranked * np.vecdot(chances, logged == 0)
            for metric, (by_position, by_candidate) in guesses.items():
                rewards, guess = slates.reward(metric), by_position * slates.at_shown(by_candidate)
                direct = guess
                if chances is not None:
                    direct = np.where(ranked, by_position * np.vecdot(chances, by_candidate[:, None]), guess)
                robust = direct + weights * (rewards - guess)
                sums[name][metric].add(groups, real.astype(float), weights, rewards, robust, unsupported)
        for metric, model in models.items():
            model.learn(slates, cells, slates.reward(metric))
        seen += len(slates)
        advance(len(slates))
    if not seen:
        raise CommandError("The log has no decisions.")
    return {name: {metric: each.estimates() for metric, each in own_sums.items()} for name, own_sums in sums.items()}


def _growing(log: Log) -> Iterator[Slates]:
    """Yield the log's batches, with the first cut small so that the reward model soon has data."""
    seen = 0
    for slates in log.batches():
        start = 0
        while start < len(slates):
            part = slates.part(slice(start, start + max(seen // 2, _FIRST_ROWS)))
            start, seen = start + len(part), seen + len(part)
            yield part


def _of_shown(slates: Slates, chances: Floats) -> Floats:
    return np.take_along_axis(chances, slates.shown[..., None], axis=2)[..., 0]
