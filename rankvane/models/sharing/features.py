"""Candidates' features in the counters' prior: sampling them for the fit, and weighing them in a search."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from rankvane.arrays import Keys, locate
from rankvane.models.batches import SearchBatch, TrainingBatch
from rankvane.models.counters.lists import LatestSearch
from rankvane.policies.rankers.table import FeatureTable
from rankvane.policies.sharing.features import MOST_FEATURES, ListFeatures, standardised
from rankvane.records.features import unpack_chosen_pages
from rankvane.records.profile import EXAMPLE_DOCUMENTS, SampledFeatures

# Very wide lists are sampled only until they have had this many values, so that they hold up no step.
_STEP_CELLS = 1_000_000


def weighed_features(weights: Mapping[str, float], searches: SearchBatch) -> FeatureTable | None:
    """Return what each feature adds to the logarithm of each candidate's prior, if any has a weight."""
    if not (weights and any(page.features or page.numbers for page in searches.pages)):
        return None
    real = np.arange(searches.shape[1]) < np.array([each.size for each in searches.decisions])[:, None]
    lists = [(page.numbers, page.features) for page in searches.pages]
    names, values = standardised(lists, np.where(real, searches.ranks(), -1), weights)
    return FeatureTable(names, values * np.array([weights.get(name, 0) for name in names], np.float32))


def sampled_features(
    batch: TrainingBatch, searches: Sequence[LatestSearch | None], documents: Sequence[Keys]
) -> list[SampledFeatures]:
    """Return the features of each query's first `documents`, as its search had them."""
    found = [SampledFeatures()] * len(searches)
    if not batch.has_features:
        return found
    sizes = np.array([len(entry.decisions) for _, entry in batch.entries], int)
    entries, starts = np.arange(len(sizes)).repeat(sizes), sizes.cumsum() - sizes
    wanted = defaultdict(list)
    for at, search in enumerate(searches):
        if search and len(search.documents):
            entry = entries[search.decision]
            wanted[batch.entries[entry][0]].append((at, search.decision - starts[entry], search.documents))
    cells = 0
    for entry_id, packed in batch.read_features(wanted):
        pages = unpack_chosen_pages(packed, [place for _, place, _ in wanted[entry_id]])
        for (at, _, listed), page in zip(wanted[entry_id], pages, strict=True):
            if any(page):
                found[at] = _sampled(page, listed, documents[at][:EXAMPLE_DOCUMENTS])
                if (cells := cells + len(listed) * len(found[at].names)) > _STEP_CELLS:
                    return found
    return found


def _sampled(page: ListFeatures, listed: Keys, documents: Keys) -> SampledFeatures:
    """Keep the features that have the most distinct values in the list. A document that it lacks counts as average."""
    names, [values] = standardised([page], np.arange(len(listed))[None])
    distinct = np.count_nonzero(np.diff(np.sort(values, axis=0), axis=0), axis=0)
    kept = (-distinct).argsort(kind="stable")[:MOST_FEATURES]
    kept, rows = kept[distinct[kept] > 0], locate(listed, documents)
    own = values[rows][:, kept] * (rows >= 0)[:, None]
    return SampledFeatures([names[at] for at in kept.tolist()], own.astype(np.float16).tobytes())
