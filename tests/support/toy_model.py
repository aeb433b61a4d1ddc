"""A whole model in one file: each document's clicks, over all of a surface's queries.

`tests/served/test_new_model.py` installs it as `rankvane/models/toy.py`.
"""

from collections import Counter

import msgspec
import numpy as np

from rankvane.models.base import Model, Needs
from rankvane.models.batches import SearchBatch, TrainingBatch
from rankvane.models.state import State
from rankvane.policies.base import Policy, Prediction
from rankvane.records.surface import Surface

Clicks = Counter[int]


class ToyModel(Model[Clicks]):
    source, keys, link, needs = "toy", ("toy",), "gamma", Needs(settled=True)

    def load(self, state: State, surface: Surface, previous: Clicks | None) -> Clicks:
        [stored] = state.get("toy", ["clicks"])
        return Counter(msgspec.msgpack.decode(stored) if stored else {})

    def predict(self, parameters: Clicks, policy: Policy, searches: SearchBatch) -> Prediction:
        documents = searches.documents()
        clicks = np.array([[1 + parameters[key] for key in row] for row in documents.tolist()], np.float32)
        return searches.prediction(documents, clicks / clicks.max(), clicks**-0.5, clicks.sum(axis=1))

    def learn(self, state: State, batch: TrainingBatch) -> None:
        if new := Counter(document for each in batch.settled for document, _ in each.events):
            state.put("toy", {"clicks": msgspec.msgpack.encode(self.load(state, batch.surface, None) + new)})


MODEL = ToyModel()
