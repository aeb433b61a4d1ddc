"""Memory follows the size of the features that were sent, however many names they have between them."""

import json
import tracemalloc
from contextlib import contextmanager

import numpy as np
import pytest

from rankvane.evaluation.feature_sets import fit_feature_sets
from rankvane.evaluation.logs.opening import open_log
from rankvane.evaluation.replaying import replay
from rankvane.policies.rankers.imitation import imitate
from rankvane.policies.rankers.linear import Linear
from rankvane.policies.rankers.ridge import Ridge
from rankvane.policies.rankers.trace import RankerTrace
from rankvane.policies.rankers.training import Feedback, train
from rankvane.policies.rankers.weights import RankerMemory
from rankvane.simulation.letor.logged_features import aligned, read_requests
from tests.support.features import tagged


@contextmanager
def memory_below(megabytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < megabytes << 20
    finally:
        tracemalloc.stop()


def json_lines(file, lines):
    file.write_text("\n".join(map(json.dumps, lines)))
    return file


def test_a_wide_ranker_learns_from_long_narrow_searches_in_bounded_memory():
    def feedback(names, size):
        values = np.random.default_rng(0).random((1, size, len(names)), np.float32)
        trace = RankerTrace("", [0], 0, names, values, values[:, :1], True, np.zeros((1, 1, size)))
        return Feedback(trace, 0, size, np.arange(2), np.array([False, True]))

    ranker, memory = Ridge(), RankerMemory()
    model = train(ranker, ranker.start(), memory, [feedback([f"f{at}" for at in range(512)], 2)])
    with memory_below(80):
        model = train(ranker, model, memory, [feedback(["f0"], 1000)] * 50)
    assert model.learned == 51


def test_evaluation_finds_a_feature_among_thousands_in_bounded_memory(tmp_path):
    def line(at):
        candidates, shown = tagged(20, 1, first=20 * at), at % 20
        if at >= 100:
            candidates[at % 2]["features"]["late"] = 1
        clicks = [shown] * (at >= 100 and shown == at % 2)
        return {"candidates": candidates, "results": [shown], "clicks": clicks, "propensities": [1 / 20]}

    log = open_log(str(json_lines(tmp_path / "log.jsonl", map(line, range(600)))), None, ["click"])
    with memory_below(20):
        [(_, weights)] = fit_feature_sets(log, [["late"]], "click", lambda rows: None)
    assert weights["late"] == pytest.approx(1, abs=0.05)
    replayed = replay(log, Linear({"late": 1}), "click", lambda rows: None)
    assert (replayed.rounds, replayed.value) == (55, pytest.approx(50 / 55))


def test_fit_finds_a_feature_among_thousands_in_bounded_memory(tmp_path):
    searches = [{"candidates": tagged(20, 2, first=20 * at)} for at in range(100)]
    for search in searches[20:]:
        for at, candidate in enumerate(search["candidates"]):
            candidate["features"]["late"] = -at
    with memory_below(30):
        names, tables = aligned(read_requests(json_lines(tmp_path / "searches.jsonl", searches)))
        found = imitate(tables, np.random.default_rng(0))
    assert [names[column] for column in found.weights] == ["late"]
