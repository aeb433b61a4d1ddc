"""Simulated surfaces, and users for them."""

import msgspec
import numpy as np

from rankvane.contract.messages import SelectRequest
from rankvane.contract.settings import Settings
from rankvane.policies.portfolio import AnyPolicy
from rankvane.simulation.offline import Offline
from rankvane.simulation.queries.world import default_attraction, ranked_world

RANKERS = ["dbgd", "mgd", "cps", "pdgd", "ridge"]


def offline(name, settings=None, **options):
    """Whatever was decided has been counted and settled by the next `select`."""
    options |= {"supplied": {"ranking": "new"}, "linear": {"weights": {"x": 1}}}.get(name, {})
    policy = msgspec.convert(dict(zip(("name", "model"), name.split(":"), strict=False)) | options, AnyPolicy)
    return Offline(Settings(policy, **{"count_delay_s": 0, "click_window_s": 0, "holdout": 0, **(settings or {})}))


def make_world(queries=200):
    rng = np.random.default_rng(0)
    return ranked_world(default_attraction(queries, 20, rng), 0.8, 10, rng)


def click_rounds(surface, draw, rounds, rng, batch=100, k=1):
    """`draw` gives a request's fields and each candidate's click rate. Returns each round's share of the best."""
    shares = []
    for _ in range(rounds):
        fields, rates = zip(*[draw(rng) for _ in range(batch)], strict=True)
        orders = surface.select([SelectRequest(k=k, **each) for each in fields], 0)
        for search, order in enumerate(orders):
            for position, index in enumerate(order, 1):
                if rng.random() < rates[search][index] / position:
                    surface.reward(search, index)
        shares.append(sum(each[order[0]] for each, order in zip(rates, orders, strict=True)) / sum(map(max, rates)))
    return np.array(shares)
