"""The queries that behave as a given one does."""

from collections import defaultdict

from rankvane.contract.messages import RelatedQuery
from rankvane.models.sharing.members import read_members
from rankvane.models.sharing.pools import read_profiles
from rankvane.models.sharing.priors import Shared
from rankvane.models.state import State

_MOST_RELATED, _LEAST_LIKENESS = 10, 0.25


def likenesses(state: State, query_key: int, shared: Shared) -> dict[int, float]:
    """Return the others in the clusters of the first list of `shared`, each with the chance that it is alike."""
    chances: defaultdict[int, float] = defaultdict(float)
    clusters = read_members(state, shared.clusters[0].tolist())
    for members, chance in zip(clusters, shared.prior.alike[0].tolist(), strict=True):
        for key in members:
            chances[key] += chance
    alone = max(1 - float(shared.prior.alike[0].sum()), 1e-9)
    likeness = {key: chance / (chance + alone) for key, chance in chances.items()}
    return {key: chance for key, chance in likeness.items() if chance >= _LEAST_LIKENESS and key != query_key}


def related_queries(state: State, query_key: int, shared: Shared) -> list[RelatedQuery]:
    """Return the first of `likenesses` by name, likeliest first and then busiest."""
    likeness = likenesses(state, query_key, shared)
    profiles = [each for each in read_profiles(state, list(likeness)) if each.text]
    profiles.sort(key=lambda each: (-round(likeness[each.key], 2), -each.documents["clicks"][0]))
    return [RelatedQuery(each.text, round(likeness[each.key], 2)) for each in profiles[:_MOST_RELATED]]
