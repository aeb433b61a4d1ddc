"""Update the logistic model with a batch of settled impressions."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
import numpy as np
import scipy

from rankvane.arrays import Flags, Floats, Ints, Keys, Records, locate
from rankvane.policies.clickers import count_clicks
from rankvane.policies.counters.positions import BAND_COUNT, band_of
from rankvane.policies.counters.prior import KNOT_COUNT, RANK_COUNT
from rankvane.policies.glm import model
from rankvane.policies.glm.blocks import Blocks, with_deviations
from rankvane.policies.glm.model import Glm
from rankvane.policies.glm.newton import Batch, Crossed, Disjoint, Group, fit
from rankvane.policies.glm.roster import MEMBER, enrol, neglect
from rankvane.policies.glm.vocabulary import Row, Vocabulary

HALF_LIFE_MS = 7 * 86_400_000
# A drift is declared when "three tenths of the ranking is noise" explains clicks this many nats better.
_DRIFT_NOISE = 0.3
_DRIFT_ALARM = 12
_KEPT_AFTER_DRIFT = 0.2
_DEFAULT_COUNT = 3
_VARIANCE_BOUNDS = 1e-4, 4
# Prior variances of the constant, the position's terms and the incoming rank's.
_FIXED_VARIANCES = [2.0, 0.1, *[0.02] * (BAND_COUNT - 1), 0.1, *[0.02] * KNOT_COUNT]


class Examples(NamedTuple):
    """The impressions of one training batch."""

    contexts: list[Row]
    """One for each search. The rest have one for each impression."""
    searches: Ints
    features: list[Row]
    documents: Keys
    ranks: Ints
    positions: Ints
    outcomes: Floats
    weights: Floats
    people: Ints
    """Two columns: marks of the user and of the session."""
    usual_logits: Floats
    """The mean logit of the search's candidates when it was decided; NaN if another model decided."""
    value_logits: Floats
    """What is expected of the candidate's `value`. It is added to the logit, and is not fitted."""


class Variances(NamedTuple):
    """Prior variances for each kind of weight. They are learned, so a kind that does not matter costs little."""

    feature: float = 0.1
    cross: float = 0.01
    document: float = 1
    document_context: float = 0.5

    @classmethod
    def fitted(cls, *tallies: Floats) -> "Variances":
        """Apply MacKay's (1992) update to each kind's `Group.tally`. The default counts as a few weights."""
        sums = [tally.sum(axis=0).tolist() for tally in tallies]
        fitted = [
            (squares + _DEFAULT_COUNT * start) / (settled + _DEFAULT_COUNT)
            for (squares, settled), start in zip(sums, cls(), strict=True)
        ]
        return cls(*np.clip(fitted, *_VARIANCE_BOUNDS).tolist())


class Progress(msgspec.Struct):
    """How far training has come."""

    learned: int = 0
    """How many decisions."""
    at_ms: int = 0
    faded: float = 0
    """The sum of minus the logarithm of every share that was kept."""
    drift: float = 0
    variances: Variances = Variances()


@dataclass
class GlmMemory:
    """What only the learner needs, apart from each document's own evidence."""

    progress: Progress = field(default_factory=Progress)
    main: Blocks = field(default_factory=lambda: Blocks.empty(1, 0))
    cross: Blocks = field(default_factory=lambda: Blocks.empty(1, 0))
    roster: Records = field(default_factory=lambda: np.zeros(0, MEMBER))


class Trained(NamedTuple):
    """The model after a batch, and the documents' evidence to store and to drop."""

    glm: Glm
    memory: GlmMemory
    keys: Keys
    evidence: Blocks
    """Of the documents in `keys`."""
    dropped: Keys


def train(
    glm: Glm, memory: GlmMemory, examples: Examples, now_ms: int, read_evidence: Callable[[Keys, int], Blocks]
) -> Trained:
    """Train on a batch, using up `glm` and `memory`. `read_evidence` takes documents and their blocks' width."""
    progress, decisions = memory.progress, len(examples.contexts)
    before, progress.learned = progress.learned, progress.learned + decisions
    features = glm.features.observing(examples.features, progress.learned)
    context = glm.context.observing(examples.contexts, progress.learned)
    new_context, width = _born(context) > before, 1 + len(context.columns)
    roster, keys = enrol(memory.roster, examples.documents, decisions, width, progress.faded)
    members, rows = roster["key"].searchsorted(keys), locate(roster["key"], examples.documents)
    _age(memory, _born(features) > before, new_context[model.CROSSED], now_ms)

    clicked = np.flatnonzero((rows >= 0) & (examples.outcomes > 0))
    pushed = clicked[count_clicks(roster, rows[clicked], examples.people[clicked])]
    examples.weights[pushed] = 0
    evidence = read_evidence(keys, width)
    kept = np.exp(roster["faded"][members] - progress.faded) * ~np.isin(members, rows[pushed])
    evidence.fade(kept, void=np.append(0, _born(context)) > roster["learned"][members, None])
    # Documents that are not trained on this batch keep their weights.
    weights = np.zeros((len(roster) + 1, width, 1 + model.DEVIATIONS), np.float32)
    weights[:-1, : glm.documents.shape[1]] = glm.documents[glm.rows_of(roster["key"])]
    weights[:, np.append(False, new_context), 0] = 0

    terms = [features.encode(examples.features), context.encode(examples.contexts)]
    owners = locate(keys, examples.documents)
    shared, crossed, own = _fit(memory, evidence, examples, terms, owners, weights[rows, :, 0])
    roster["constant"][members], roster["context"][members] = own.tally(slice(1)), own.tally(slice(1, None))
    roster["faded"][members], roster["learned"][members] = progress.faded, progress.learned
    tallies = shared.tally(model.FEATURES), crossed.tally(slice(None)), roster["constant"], roster["context"]
    progress.variances = Variances.fitted(*tallies)

    rng = np.random.default_rng(progress.learned)
    [main], cross, weights[members] = (
        with_deviations(each.means, each.covariance, rng) for each in (shared, crossed, own)
    )
    weights[-1] = with_deviations(np.zeros(width), np.diag(own.variances), rng)
    dropped, memory.roster = np.setdiff1d(memory.roster["key"], roster["key"]), roster
    updated = Glm(features, context, main, cross, roster["key"].copy(), weights, neglect(roster))
    return Trained(updated, memory, keys, evidence, dropped)


def _age(memory: GlmMemory, new_features: Flags, new_context: Flags, now_ms: int) -> None:
    """Fade the shared evidence by the time gone by, and clear it for columns that are new or have changed hands."""
    progress = memory.progress
    halvings = min(max(now_ms - progress.at_ms, 0) / HALF_LIFE_MS, 50) if progress.at_ms else 0
    progress.at_ms, progress.faded = now_ms, progress.faded + halvings * math.log(2)
    memory.main = memory.main.resized(1, model.RANKS.stop + len(new_features))
    memory.main.fade(0.5**halvings, void=np.append(np.zeros(model.RANKS.stop, bool), new_features))
    memory.cross = memory.cross.resized(1 + len(new_features), len(new_context))
    memory.cross.fade(0.5**halvings * np.append(1, ~new_features), void=new_context)


def _fit(
    memory: GlmMemory, evidence: Blocks, examples: Examples, terms: list[Floats], owners: Ints, standing: Floats
) -> list[Group]:
    """Fit all weights. `owners` has each impression's block of `evidence`, or -1 where `standing` weights hold."""
    progress, variances = memory.progress, memory.progress.variances
    features, context = (each.astype(float) for each in terms)
    bands, ranks = band_of(examples.positions), np.minimum(examples.ranks, RANK_COUNT - 1)
    ones = np.ones((len(ranks), 1))
    main_terms = np.hstack([ones, model.POSITION_TERMS[bands], model.RANK_TERMS[ranks], features])
    main_variances = np.array(_FIXED_VARIANCES + [variances.feature] * features.shape[1])
    cross_variances = np.full(memory.cross.shift.shape[1], variances.cross)
    own_terms = np.hstack([ones, context[examples.searches]])
    own_variances = np.array([variances.document] + [variances.document_context] * context.shape[1])
    groups = [
        Disjoint(memory.main, main_variances, main_terms, np.zeros(len(ranks), int), uncertain=False),
        Crossed(
            memory.cross, cross_variances, np.hstack([ones, features]), context[:, model.CROSSED], examples.searches
        ),
        Disjoint(evidence, own_variances, own_terms, owners, uncertain=True),
    ]
    fixed = model.RANK_LOGITS[ranks] + model.POSITION_LOGITS[bands] + np.vecdot(standing, own_terms) * (owners < 0)
    batch = Batch(
        examples.outcomes, examples.weights, fixed + examples.value_logits + sum(group.logits() for group in groups)
    )
    position_logits = model.POSITION_LOGITS + model.POSITION_TERMS @ groups[0].means[0, model.POSITIONS]
    if _has_drifted(progress, batch, examples.usual_logits + position_logits[bands]):
        progress.faded -= math.log(_KEPT_AFTER_DRIFT)
        for group in groups:
            group.blocks.fade(_KEPT_AFTER_DRIFT, void=np.zeros(1, bool))
    fit(batch, groups)
    return groups


def _born(vocabulary: Vocabulary) -> Ints:
    return np.array([column.born for column in vocabulary.columns], int)


def _has_drifted(progress: Progress, batch: Batch, usual_logits: Floats) -> bool:
    """Run a CUSUM test on impressions that the model has not yet learned from."""
    clicked = batch.outcomes > 0
    expected = np.clip(scipy.special.expit(batch.logits), 1e-5, 1 - 1e-5)
    noisy = expected + _DRIFT_NOISE * (scipy.special.expit(usual_logits) - expected)
    # One surprise may be a fluke, or a rare case that the model has yet to meet.
    gains = np.minimum(np.log(np.where(clicked, noisy / expected, (1 - noisy) / (1 - expected))), 2)
    path = progress.drift + np.nan_to_num(batch.weights * gains).cumsum()
    progress.drift = float(path[-1] - path.min(initial=0))
    drifted = progress.drift > _DRIFT_ALARM
    if drifted:
        progress.drift = 0
    return drifted
