"""Sparse features reach the archive whole, and read back as they were sent."""

import duckdb
import pyarrow.parquet as pq
import pytest

from rankvane.evaluation.logs.opening import open_log
from rankvane.store.archive.schema import VERSION_KEY
from tests.support.features import tagged
from tests.support.frontend import archived


def triples(candidates):
    return {(at, name, value) for at, each in enumerate(candidates) for name, value in each["features"].items()}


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
