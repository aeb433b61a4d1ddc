"""The stored sample of queries that trust is fitted to."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from rankvane.arrays import Flags, Floats, Ints
from rankvane.models.state import EXAMPLES, State
from rankvane.policies.counters.prior import Prior
from rankvane.policies.counters.table import SETTLED
from rankvane.policies.rankers.table import FeatureTable
from rankvane.policies.sharing.features import MOST_FEATURES
from rankvane.policies.sharing.fitting import Sample
from rankvane.policies.sharing.pools import SHARED
from rankvane.policies.sharing.trust import SIGNAL_COUNT
from rankvane.records.log import encode
from rankvane.records.profile import EXAMPLE_DOCUMENTS, Example, ProfileUpdate, decode_example

_SLOTS = 2048
# A feature is weighed once it has varied in so many queries that had a click.
_LEAST_FEATURE_QUERIES = 8


def store_examples(
    state: State, updates: Sequence[ProfileUpdate], signals: Floats, support: Floats, kinds: Ints
) -> None:
    """Put each query in its slot of the sample. Those that only one person has searched have that person's slot."""
    examples = {}
    for update, own, *rest in zip(updates, signals.astype(np.float16), support.tolist(), kinds.tolist(), strict=True):
        key, person = update.profile.key, update.profile.sole_person
        documents = update.profile.documents[1 : 1 + EXAMPLE_DOCUMENTS].copy()
        documents["key"] = 0
        example = Example(documents.tobytes(), update.features, own[: len(documents)].tobytes(), *rest)
        if not update.restarted:
            examples[key % _SLOTS if person is None else _SLOTS + (person or key) % _SLOTS] = encode(example)
    state.put(EXAMPLES, examples)


def read_sample(state: State, prior: Prior) -> Sample | None:
    """Read all examples, if there are any."""
    examples = list(map(decode_example, filter(None, state.get(EXAMPLES, range(2 * _SLOTS)))))
    if not examples:
        return None
    documents = np.frombuffer(b"".join([each.documents for each in examples]), SHARED)
    sizes = np.array([len(each.documents) // SHARED.itemsize for each in examples])
    queries, (means, strengths) = np.arange(len(sizes)).repeat(sizes), prior.expect(documents["rank"], SETTLED)
    signals = np.frombuffer(b"".join([each.signals for each in examples]), np.float16)
    return Sample(
        queries,
        documents["clicks"].astype(float),
        documents["looks"].astype(float),
        means * prior.for_value(documents["log_value"]),
        strengths,
        signals.astype(np.float32).reshape(-1, SIGNAL_COUNT),
        _feature_table(examples, sizes, np.bincount(queries, documents["clicks"]) > 0),
        np.array([each.support for each in examples]),
        np.array([each.kind for each in examples]),
    )


def _feature_table(examples: Sequence[Example], sizes: Ints, clicked: Flags) -> FeatureTable:
    uses = Counter([name for at in np.flatnonzero(clicked).tolist() for name in examples[at].features.names])
    common = [name for name, count in uses.most_common(MOST_FEATURES) if count >= _LEAST_FEATURE_QUERIES]
    columns, values = {name: at for at, name in enumerate(common)}, np.zeros((sizes.sum(), len(common) + 1), np.float32)
    for example, size, end in zip(examples, sizes.tolist(), sizes.cumsum().tolist(), strict=True):
        if names := example.features.names:
            own = np.frombuffer(example.features.values, np.float16).reshape(size, len(names))
            values[end - size : end, [columns.get(name, -1) for name in names]] = own
    return FeatureTable(common, values[:, :-1])
