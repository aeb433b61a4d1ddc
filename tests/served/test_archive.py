"""The archive, on the real server and by hand."""

import json
import tomllib

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from loadtest.load import search
from loadtest.servers import Server, wait_for
from rankvane.learner.jobs.archiver import ArchiveOptions, Archiver
from rankvane.learner.loop import Learner
from rankvane.store.archive.cursor import ArchiveTransaction
from rankvane.store.archive.files import Archive
from rankvane.store.state.progress import read_progress
from tests.support.commands import rankvane
from tests.support.frontend import Frontend, archived
from tests.support.learner import catch_up


@pytest.mark.parametrize("policy", ["thompson", "ridge"])
def test_a_row_has_what_was_sent_shown_and_rewarded(frontend_with, policy):
    frontend = frontend_with(policy={"name": policy}, click_window_s=0.6, rewards={"click": 1, "buy": 1})
    candidates = [
        {"id": 7, "features": {"x": 4.5, "brand": "a"}, "value": 3},
        {"id": "b", "features": {"x": 2}},
    ]
    answer = frontend.select(
        candidates, query=" Lamp", user="u", offset=10, pinned={"b": 11}, context={"n": 1}, request_id=5
    )
    frontend.select([])
    for document, kind in ("b", {}), (7, {}), (7, {"type": "buy", "value": 2.5}):
        frontend.click(answer, document, **kind)
    frontend.await_settled()
    assert frontend.click(answer, "b", type="buy").status_code == 202
    empty, row = sorted(archived(frontend), key=lambda each: each["query"])
    assert (empty["results"], empty["user"], empty["surface"]) == ([], None, frontend.name)
    assert (row["decision_id"], row["query"], row["request_id"], row["context"]) == (
        answer["decision_id"],
        "lamp",
        "5",
        '{"n":1.0}',
    )
    assert (row["candidates"], row["results"], row["values"]) == (["7", "b"], ["b", "7"], [3, 1])
    assert (row["feature_names"], row["feature_values"]) == (["x"], [4.5, 2])
    assert [tuple(each.values()) for each in row["rewards"]] == [
        ("b", 11, "click", None),
        ("7", 12, "click", None),
        ("7", 12, "buy", 2.5),
    ]
    [late] = archived(frontend, "conversions")
    assert (late["decision_id"], late["position"], late["type"], late["value"]) == (
        answer["decision_id"],
        11,
        "buy",
        None,
    )
    assert answer["decision_id"] in set(
        pd.read_parquet(frontend.server.folder / "archive" / "decisions")["decision_id"]
    )
    words = (
        "evaluate",
        frontend.server.folder,
        "--surface",
        frontend.name,
        "--policy",
        "logged",
        "--metric",
        "buy",
        "--json",
    )
    assert json.loads(rankvane(*words).stdout)["observed"] == 1


def test_a_crash_between_the_file_and_the_commit_writes_no_row_twice(client, select, tmp_path, monkeypatch):
    learner = Learner(client, archiving=True)
    archiver = Archiver(client, learner.name, ArchiveOptions(Archive(str(tmp_path)), 1))
    old = tmp_path / "decisions" / "surface=default" / "day=2020-01-01"
    old.mkdir(parents=True)
    select([search(0)] * 3), catch_up(learner)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(ArchiveTransaction, "finish", lambda *_: exit())
        archiver.step(at_once=True)
    select([search(1)] * 4), catch_up(learner)
    while archiver.step(at_once=True):
        pass
    rows = pd.read_parquet(tmp_path / "decisions")
    assert len(rows) == rows["decision_id"].nunique() == 7 and not old.exists()
    assert client.one("XLEN", "rankvane:{default:0}:log") == read_progress(client, "default").archive.held == 0


def test_features_are_archived_alike_however_they_were_decoded(client, select, tmp_path):
    learner = Learner(client, archiving=True)
    candidates = [{"id": at, "features": {"price": at / 2, "brand": f"b{at}", "new": at < 9}} for at in range(60)]
    del candidates[3]["features"]["price"]
    # The first has none. The second is decoded as dictionaries, and gives the third its form.
    for request in search(0), *[{"candidates": candidates, "k": 1}] * 2:
        select([request])
    catch_up(learner)
    Archiver(client, learner.name, ArchiveOptions(Archive(str(tmp_path)), 1)).step(at_once=True)
    bare, usual, formed = (
        pq.read_table(tmp_path / "decisions").select(["feature_names", "feature_values", "feature_texts"]).to_pylist()
    )
    assert not any(bare.values()) and formed == usual
    assert (usual["feature_names"], usual["feature_values"][4:8]) == (["price", "new"], [1, 1, 0, 1])


def test_an_archive_that_cannot_be_written_raises_an_alarm_and_loses_nothing(tmp_path):
    (tmp_path / "blocked").write_text("a file, where a folder should be")
    with Server("--archive", str(tmp_path / "blocked")) as server:
        frontend = Frontend(server, click_window_s=0.3)
        frontend.click(frontend.select(), "a")
        wait_for(lambda: frontend.backlog()["archive_error"], "the alarm")
        assert f'rankvane_archive_failing{{surface="{frontend.name}"}} 1.0' in server.http.get("/metrics").text
        assert not frontend.select()["degraded"]
        frontend.await_settled()
        assert frontend.backlog()["unarchived"] == 2 and frontend.counters()["a"] == {"impressions": 2, "clicks": 1}
        (tmp_path / "blocked").unlink()
        # A retry waits ten times as long as the failure took, which on a busy machine is long.
        wait_for(lambda: not frontend.backlog()["unarchived"], "the retry", timeout_s=120, pause_s=0.1)
        frontend.await_archived()
        assert frontend.backlog()["archive_error"] is None
    assert sorted(map(len, pd.read_parquet(tmp_path / "blocked" / "decisions")["rewards"])) == [0, 1]


def test_a_log_imported_twice_counts_once_and_is_no_traffic(frontend, tmp_path):
    rows = [
        f"Lamp,{name},{at},{int(name == 'c' and turn % 2)}" for turn in range(400) for at, name in enumerate("abc", 1)
    ]
    (tmp_path / "a.csv").write_text("\n".join(["query,document,position,click", *rows]))
    (tmp_path / "b.csv").write_text((tmp_path / "a.csv").read_text().replace(",", ";"))
    words = "--surface", frontend.name, "--data-dir", frontend.server.folder, "--json"
    printed = [json.loads(rankvane("import", tmp_path / name, *words).stdout) for name in ("a.csv", "b.csv")]
    assert [(each["imported"], each["repeats"]) for each in printed] == [(1200, 0), (0, 1200)]
    assert frontend.counters("lamp")["c"] == {"impressions": 400, "clicks": 200} and frontend.report()["decisions"] == 0
    frontend.await_best("c", "abc", query="lamp")


def test_a_log_that_grows_counts_each_search_once(frontend, tmp_path):
    def imported(count, query="lamp"):
        rows = [f"{'lamp' if at < 1100 else query},a,1,{at % 2}" for at in range(count)]
        (tmp_path / "log.csv").write_text("\n".join(["query,document,position,click", *rows]))
        words = "--surface", frontend.name, "--data-dir", frontend.server.folder, "--json"
        printed = json.loads(rankvane("import", tmp_path / "log.csv", *words).stdout)
        return printed["imported"], printed["repeats"]

    assert [imported(count) for count in (300, 1100, 1102, 2500)] == [(300, 0), (800, 300), (2, 1100), (1398, 1102)]
    assert frontend.counters("lamp")["a"] == {"impressions": 2500, "clicks": 1250}
    assert imported(1200, "desk") == (100, 1100)
    assert frontend.counters("desk")["a"] == {"impressions": 100, "clicks": 50}


def test_a_part_names_all_of_its_prefixes_or_none(frontend):
    def post(**fields):
        part = {"surface": frontend.name, "id": "whole", "searches": [{"query": "q", "results": ["a"]}] * 3}
        return frontend.server.api("POST", "imports", json=part | fields).json()

    assert "prefix_ids" in post(prefix_ids=["one"])["error"]["message"]
    assert [post(), post()] == [{"status": "accepted", "repeats": 0}, {"status": "repeat", "repeats": 3}]


def test_blend_prints_a_mixture_that_apply_takes(frontend_with, tmp_path):
    frontend = frontend_with(policy={"name": "random"}, click_window_s=0.6, rewards={"click": 1, "buy": 0})
    candidates = [{"id": name, "features": {name: 1}} for name in ("bait", "gem", "dull")]
    rng = np.random.default_rng(0)
    answers = frontend.select_many([{"candidates": candidates, "k": 1}] * 1000)
    for name, kind, rate in ("bait", "click", 0.9), ("gem", "click", 0.1), ("gem", "buy", 0.6):
        frontend.click_many([each for each in answers if rng.random() < rate], name, type=kind)
    frontend.await_archived()
    policies = [f'--policy={name}={{"name":"linear","weights":{{"{name}":1}}}}' for name in ("bait", "gem", "dull")]
    printed = rankvane("blend", frontend.server.folder, "--surface", frontend.name, *policies).stdout
    shares = tomllib.loads(printed)["surfaces"][frontend.name]["policy"]["shares"]
    assert shares == pytest.approx({"bait": 0.5, "gem": 0.5}, abs=0.1)
    (tmp_path / "blend.toml").write_text(printed)
    rankvane("apply", tmp_path / "blend.toml", "--yes", "--data-dir", frontend.server.folder)
    tops = [each["results"][0] for each in frontend.select_many([{"candidates": candidates, "k": 1}] * 1000)]
    assert tops.count("bait") / 1000 == pytest.approx(shares["bait"], abs=0.06) and "dull" not in tops
    assert frontend.report()["config"]["rewards"] == {"click": 1, "buy": 0}


def test_searches_with_features_follow_searches_without(frontend_with):
    frontend = frontend_with(click_window_s=0.2)
    frontend.select_many([{"candidates": ["a"]}, {"candidates": [{"id": "b", "features": {"x": 1, "y": 2}}]}])
    assert {tuple(row["feature_values"] or ()) for row in archived(frontend)} == {(), (1, 2)}


def test_hidden_files_are_not_part_of_the_archive(tmp_path):
    (tmp_path / "decisions").mkdir()
    for name in "._a.parquet", "a.parquet":
        (tmp_path / "decisions" / name).touch()
    assert Archive(str(tmp_path)).paths("decisions") == [f"{tmp_path}/decisions/a.parquet"]
