"""Open Bandit Pipeline's three estimators of the uniform policy, with their intervals, on the CSV that it is given."""

import json
import sys
import time

import numpy as np
import pandas as pd
from obp.ope import (
    DoublyRobust,
    InverseProbabilityWeighting,
    OffPolicyEvaluation,
    SelfNormalizedInverseProbabilityWeighting,
)

started = time.perf_counter()
rows = pd.read_csv(sys.argv[1], usecols=["item_id", "position", "click", "propensity_score"])
items, positions = rows["item_id"].to_numpy(), rows["position"].to_numpy() - 1
shape = len(rows), items.max() + 1, positions.max() + 1
feedback = {
    "action": items,
    "position": positions,
    "reward": rows["click"].to_numpy(),
    "pscore": rows["propensity_score"].to_numpy(),
}
rates = rows.groupby(["item_id", "position"])["click"].mean().unstack(fill_value=0).to_numpy()
inputs = np.broadcast_to(1 / shape[1], shape), np.broadcast_to(rates, shape)
estimators = [InverseProbabilityWeighting(), SelfNormalizedInverseProbabilityWeighting(), DoublyRobust()]
evaluation = OffPolicyEvaluation(feedback | {"n_rounds": shape[0], "n_actions": shape[1]}, estimators)
values = evaluation.estimate_policy_values(*inputs)
evaluation.estimate_intervals(*inputs)
print(json.dumps({"seconds": time.perf_counter() - started, **values}))
