"""Vowpal Wabbit on a labelled table, with its numbers standardised for it."""

import numpy as np
from vowpalwabbit import Workspace

from rankvane.simulation.labelled.play import FEEDBACK_EVERY
from rankvane.simulation.labelled.table import Labelled

EXPLORERS = {"epsilon-greedy": "--epsilon 0.05", "SquareCB": "--squarecb", "RegCB": "--regcb --mellowness 0.001"}
# It is sensitive to whether a click costs -1 or a miss costs 1, so it gets the better of both.
MISS_COSTS = 0, 1


def _shared_lines(data: Labelled) -> list[str]:
    columns = []
    for at, name in enumerate(data.contexts[0]):
        values = [context[name] for context in data.contexts]
        if any(isinstance(value, str) for value in values):
            columns.append([f"f{at}={value}".replace(" ", "_").replace(":", "_") for value in values])
        else:
            numbers = np.array(values, float)
            standard = np.nan_to_num((numbers - np.nanmean(numbers)) / (np.nanstd(numbers) or 1))
            columns.append([f"f{at}:{value:.5f}" for value in standard])
    return [f"shared |s {' '.join(row)}" for row in zip(*columns, strict=True)]


def mistakes(data: Labelled, rows: list[int], explorer: str, miss_cost: int, seed: int) -> int:
    costs = "" if explorer == "epsilon-greedy" else f"--cb_min_cost {miss_cost - 1} --cb_max_cost {miss_cost}"
    model = Workspace(f"--cb_explore_adf -q sa {EXPLORERS[explorer]} {costs} --quiet")
    shared, rng, wrong = _shared_lines(data), np.random.default_rng(seed), 0
    actions = [f"|a class{at}" for at in range(len(data.classes))]
    for start in range(0, len(rows), FEEDBACK_EVERY):
        feedback = []
        for row in rows[start : start + FEEDBACK_EVERY]:
            chances = np.array(model.predict([shared[row], *actions]))
            choice = rng.choice(len(actions), p=chances / chances.sum())
            wrong += choice != data.labels[row]
            labelled = list(actions)
            labelled[choice] = f"0:{miss_cost - int(choice == data.labels[row])}:{chances[choice]} {actions[choice]}"
            feedback.append([shared[row], *labelled])
        for example in feedback:
            model.learn(example)
    model.finish()
    return int(wrong)
