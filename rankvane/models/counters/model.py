"""The counters as a model. They count impressions as they become due, without waiting for the click window."""

import numpy as np

from rankvane.arrays import Floats
from rankvane.contract.history import Imported
from rankvane.models.base import Model
from rankvane.models.batches import SearchBatch, TrainingBatch
from rankvane.models.counters.codec import put_counted, put_table
from rankvane.models.counters.counting import Counting
from rankvane.models.counters.doubts import with_doubts
from rankvane.models.counters.imports import imported_batch
from rankvane.models.counters.prior import PRIOR_FIELD, decode_prior
from rankvane.models.sharing.features import weighed_features
from rankvane.models.sharing.updates import share_stored_counters
from rankvane.models.state import PROGRESS, QUERIES, State
from rankvane.policies.base import Policy, Prediction
from rankvane.policies.counters.posterior import rescaled
from rankvane.policies.counters.prior import Prior
from rankvane.policies.sharing.evidence import MOST_LOG_LIFT
from rankvane.policies.sharing.features import feature_name
from rankvane.records.surface import Surface


class CountersModel(Model[Prior]):
    """Its parameters are the prior. Workers read each query's counters as they need them, through a `BeliefCache`."""

    source, scope, link = "counters", "shard", "gamma"
    keys = (QUERIES,)

    def serves(self, surface: Surface) -> bool:
        return True

    def load(self, state: State, surface: Surface, previous: Prior | None) -> Prior:
        prior = decode_prior(*state.get(PROGRESS, [PRIOR_FIELD]))
        # The previous one has its tables worked out.
        return previous if previous and previous == prior else prior

    def predict(self, parameters: Prior, policy: Policy, searches: SearchBatch) -> Prediction:
        beliefs, experience = searches.beliefs()
        mean = beliefs["mean"]
        if parts := weighed_features(parameters.trust.features, searches):
            log_lift = parts.values.sum(axis=2).clip(-MOST_LOG_LIFT, MOST_LOG_LIFT)
            lifted = mean * rescaled(np.exp(log_lift, dtype=np.float32), beliefs["prior_share"])
            # A look earns at most a click.
            mean = np.minimum(lifted, np.maximum(mean, beliefs["per_click"]))
        prediction = searches.prediction(beliefs["document"], mean, beliefs["stddev"], experience, searches.values())
        return with_doubts(prediction, beliefs, searches.explore) if beliefs["doubt"].any() else prediction

    def explain(self, parameters: Prior, policy: Policy, searches: SearchBatch) -> dict[str, Floats]:
        influences: dict[str, Floats] = {}
        if parts := weighed_features(parameters.trust.features, searches):
            for name, part in zip(map(feature_name, parts.names), parts.values[0].T, strict=True):
                influences[name] = influences.get(name, 0) + part
        return influences

    def learn(self, state: State, batch: TrainingBatch) -> None:
        share_stored_counters(state, batch)
        if parts := [each for each in batch.commands if isinstance(each, Imported) and each.searches]:
            put_table(state, Counting(imported_batch(parts, batch), state, live=False).count())
            batch.summary.imported += sum(len(part.searches) for part in parts)
        if batch.entries or len(batch.rewards):
            batch.counted = Counting(batch, state).count()
            if batch.surface.settings.events.mode == "off":
                batch.counted.queries["doubt"] = batch.counted.documents["doubt"] = 0
            put_counted(state, batch.counted)

    def copy(self, state: State, surface: Surface, origin_state: State, origin: Surface) -> None:
        """Take only the prior. An arm reads its surface's queries, and a promoted arm's are moved page by page."""
        for stored in filter(None, origin_state.get(PROGRESS, [PRIOR_FIELD])):
            state.put(PROGRESS, {PRIOR_FIELD: stored})


COUNTERS = CountersModel()
