"""Memory follows the size of the features that were sent, however many names they have between them."""

import json
import tracemalloc
from contextlib import contextmanager

import duckdb
import numpy as np
import pyarrow.parquet as pq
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
from rankvane.store.archive.schema import VERSION_KEY
from tests.test_archive import archived


@contextmanager
def memory_below(megabytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < megabytes << 20
    finally:
        tracemalloc.stop()


def tagged(size, tags, first=0):
    return [{"id": at, "features": {f"tag{first + at}-{n}": n + 1 for n in range(tags)}} for at in range(size)]


def triples(candidates):
    return {(at, name, value) for at, each in enumerate(candidates) for name, value in each["features"].items()}


def json_lines(file, lines):
    file.write_text("\n".join(map(json.dumps, lines)))
    return file


@pytest.mark.parametrize(("policy", "tags"), [("thompson", 3), ("ridge", 2), ("ridge", 3)])
def test_the_archive_lists_sparse_features_and_drops_none(frontend_with, policy, tags):
    frontend = frontend_with(policy={"name": policy}, click_window_s=0.1)
    frontend.select(tagged(200, tags), k=3)
    [row] = archived(frontend)
    assert (row["feature_names"], row["feature_values"]) == (None, None)
    assert {tuple(each.values()) for each in row["sparse_features"]} == triples(tagged(200, tags))


def test_tables_and_lists_read_alike_in_a_folder_of_both_formats(frontend_with):
    frontend = frontend_with(click_window_s=0.1)
    sent = {"old": tagged(3, 2), "wide": tagged(2, 400), "sparse": tagged(200, 3)}
    frontend.select(sent["old"], query="old")
    frontend.await_archived()
    folder = frontend.server.folder / "archive" / "decisions" / f"surface={frontend.name}"
    [old] = folder.glob("*/*.parquet")
    rows = pq.ParquetFile(old).read().drop_columns("sparse_features")
    pq.write_table(rows.replace_schema_metadata(rows.schema.metadata | {VERSION_KEY: b"1"}), old)
    frontend.select_many([{"query": query, "candidates": sent[query], "k": 2} for query in ("wide", "sparse")])
    frontend.await_archived()

    found = {}
    for slates in open_log(str(folder), None, ["click"], features=True).batches():
        for at, query in enumerate(slates.query):
            names, *numbers = slates.part(slice(at, at + 1)).features
            found[slates.queries[query]] = {(r, names[c], v) for r, c, v in zip(*numbers, strict=True) if v}
    assert found == {query: triples(each) for query, each in sent.items()}
    files = f"read_parquet('{folder}/*/*.parquet', union_by_name = true)"
    assert duckdb.sql(f"select query from {files} where sparse_features is not null").fetchall() == [("sparse",)]


def test_a_wide_ranker_learns_from_long_narrow_searches_in_bounded_memory():
    def feedback(names, size):
        values = np.random.default_rng(0).random((1, size, len(names)), np.float32)
        play = RankerTrace("", [0], 0, names, values, values[:, :1], True, np.zeros((1, 1, size)))
        return Feedback(play, 0, size, np.arange(2), np.array([False, True]))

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
