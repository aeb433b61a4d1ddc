"""A labelled table as a bandit problem: one candidate for each class, one shown, and a click if it is right."""

from collections.abc import Callable, Sequence

import numpy as np

from rankvane.contract.messages import SelectRequest
from rankvane.contract.settings import Settings
from rankvane.policies.portfolio import AnyPolicy
from rankvane.simulation.labelled.table import Labelled
from rankvane.simulation.offline import Offline
from rankvane.simulation.queries.play import Score

FEEDBACK_EVERY = 100


def shuffled_rows(data: Labelled, rounds: int, seed: int) -> list[int]:
    """Pick rows at random. None comes twice, or a model could score by remembering it."""
    rows: list[int] = np.random.default_rng(seed).permutation(len(data.labels))[:rounds].tolist()
    return rows


def classify(
    data: Labelled,
    policy: AnyPolicy,
    rows: list[int],
    seed: int,
    segment_by: Sequence[str] = (),
    advance: Callable[[int], None] = lambda rounds: None,
) -> Score:
    """Let a policy guess each row's class, and learn only whether it was right."""
    settings = Settings(policy, segment_by=list(segment_by), count_delay_s=0, click_window_s=1, holdout=0)
    surface, right = Offline(settings, seed), []
    for start in range(0, len(rows), FEEDBACK_EVERY):
        batch = rows[start : start + FEEDBACK_EVERY]
        requests = [SelectRequest(list(data.classes), k=1, context=data.contexts[row]) for row in batch]
        for request, (row, [choice]) in enumerate(zip(batch, surface.select(requests, start), strict=True)):
            right.append(choice == data.labels[row])
            if right[-1]:
                surface.reward(request, choice)
        advance(len(batch))
    return Score(np.array(right, float), np.ones(len(rows)), (np.array(data.labels)[rows] == 0).astype(float))
