"""A ranking that comes with the request. It learns nothing."""

from itertools import chain

import numpy as np

from rankvane.arrays import within_runs
from rankvane.models.base import Model
from rankvane.models.batches import SearchBatch
from rankvane.policies.base import Policy, Prediction
from rankvane.policies.supplied import Supplied


class SuppliedModel(Model[None]):
    """Turns one of the request's `rankings` into scores."""

    source = "supplied"

    def predict(self, parameters: None, policy: Policy, searches: SearchBatch) -> Prediction:
        """Score each candidate by how many of the ranking's candidates there are from it down."""
        assert isinstance(policy, Supplied)
        listed: list[list[int]] = []
        for page in searches.pages:
            # Each is taken out as it is found, so a repeated id counts once.
            take = dict(zip(page.ids, range(len(page.ids)), strict=True)).pop
            found = [take(name, -1) for name in map(str, (page.request.rankings or {}).get(policy.ranking, ()))]
            listed.append([index for index in found if index >= 0] if -1 in found else found)
        counts, scores = np.array(list(map(len, listed))), np.zeros(searches.shape, np.float32)
        columns = np.fromiter(chain.from_iterable(listed), int)
        scores[np.arange(len(listed)).repeat(counts), columns] = counts.repeat(counts) - within_runs(counts)
        beliefs, experience = searches.beliefs()
        prediction = searches.prediction(beliefs["document"], scores, beliefs["stddev"], experience)
        return prediction._replace(listed=scores > 0)
