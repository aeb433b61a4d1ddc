"""A learner that is stepped by hand."""

import time


def catch_up(learner):
    time.sleep(0.005)
    while learner.step():
        pass
    learner.step()  # What was counted last settles a step later.
