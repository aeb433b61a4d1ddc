"""A shop's folder, and `rankvane simulate` on one."""

import gzip
import json

import numpy as np
import pytest

from rankvane.cli.simulate import simulate
from rankvane.errors import CommandError
from rankvane.policies.incoming import Incoming
from rankvane.policies.thompson import Thompson
from rankvane.simulation.shop.files import read_shop
from rankvane.simulation.shop.play import ShopContender, play_shop
from rankvane.simulation.shop.report import gains, groups

SOFA = {"query": "sofa", "candidates": ["a", "b", "c"], "attraction": [0.1, 0.1, 0.6], "scores": [1, 2, 3]}
LAMP = {"query": "lamp", "candidates": list(range(12)), "attraction": [0.02] * 12, "scores": list(range(12))}
SEARCHES = [{"query": "lamp", "time": 0, "wants": [11, "missed"]}, *[{"query": "sofa", "time": 10**9}] * 300]


def saved(folder, queries=(SOFA, LAMP), searches=SEARCHES):
    (folder / "queries.jsonl.gz").write_bytes(gzip.compress("\n".join(map(json.dumps, queries)).encode()))
    (folder / "searches.jsonl").write_text("\n\n".join(map(json.dumps, searches)))
    return folder


def played(folder, capsys, **options):
    simulate(str(folder), plot=folder / "plot.png", as_json=True, **options)
    return json.loads(capsys.readouterr().out)


def test_expected_clicks_follow_position_attraction_and_wants(tmp_path):
    shop = read_shop(saved(tmp_path))
    score = play_shop(shop, ShopContender(Incoming(), shop, 0), 0)
    looks = (1 / np.arange(1, 11)).sum()
    assert score.earned[:2] == pytest.approx([0.02 * looks, 0.1 + 0.1 / 2 + 0.6 / 3])
    assert score.ideal[:2] == pytest.approx([0.9 + 0.02 * (looks - 1), 0.6 + 0.1 / 2 + 0.1 / 3])
    assert set(gains(score, shop.earlier_searches()).values()) == {0}


def test_feedback_comes_after_every_twenty_searches(tmp_path):
    shop = read_shop(saved(tmp_path, searches=[{"query": "sofa"}] * 41))
    contender = ShopContender(Thompson(), shop, 0)
    play_shop(shop, contender, 0)
    assert contender.offline.summary.searches == 40


def test_forms_of_one_query_are_new_only_once(tmp_path):
    searches = [{"query": "sofa"}, *[{"query": " SOFA"}] * 100]
    shop = read_shop(saved(tmp_path, [SOFA, SOFA | {"query": " SOFA"}], searches))
    sizes = {name: among.sum() for name, among in groups(shop.earlier_searches()).items()}
    assert sizes == {"new": 1, "rare": 10, "common": 1, "all": 101}


def test_simulate_reports_each_group(tmp_path, capsys):
    report = played(saved(tmp_path), capsys)
    assert report["searches"] == {"new": 2, "rare": 11, "common": 200, "all": 301}
    assert report["policies"]["thompson"]["gain"]["common"] > 0.8
    assert played(tmp_path, capsys) == report
    assert played(tmp_path, capsys, searches=30)["policies"]["thompson"]["gain"]["common"] is None
    simulate(str(tmp_path), searches=30, plot=tmp_path / "plot.png")
    assert "30 searches of 2 queries" in capsys.readouterr().out


def test_scores_are_sent_only_when_asked_for(tmp_path, capsys):
    policy = '{"name": "linear", "weights": {"score": 1}}'
    without, with_scores = (
        played(saved(tmp_path), capsys, policy=[policy], scores=each)["policies"][policy]["gain"]["new"]
        for each in (False, True)
    )
    assert without == 0
    assert with_scores > 1


@pytest.mark.parametrize(
    ("queries", "searches", "options", "cause"),
    [
        ([], SEARCHES, {}, "queries.jsonl.gz is empty"),
        ([SOFA], [], {}, "searches.jsonl is empty"),
        ([SOFA], SEARCHES, {}, "line 1: the query 'lamp' is not in queries"),
        ([SOFA, SOFA], SEARCHES, {}, "line 2: the query 'sofa' has come before"),
        ([SOFA | {"attraction": [0.1]}], SEARCHES, {}, "`attraction` needs one number for each"),
        ([SOFA | {"attraction": [0, 0, 2]}], SEARCHES, {}, "<= 1"),
        ([SOFA | {"candidates": [1, "1", 2]}], SEARCHES, {}, "an id twice"),
        ([SOFA], [{"query": "sofa"}, "sofa"], {}, "line 3: .* A line reads"),
        ([SOFA | {"scores": None}], SEARCHES, {"scores": True}, "no `scores`"),
        ([SOFA, LAMP], SEARCHES, {"user": "cascade"}, "A shop brings its own users"),
        ([SOFA, LAMP], SEARCHES, {"segment_by": ["region"]}, "Drop --segment-by"),
    ],
)
def test_simulate_names_what_is_wrong_with_a_shop(tmp_path, queries, searches, options, cause):
    with pytest.raises(CommandError, match=cause):
        simulate(str(saved(tmp_path, queries, searches)), **options)


def test_simulate_needs_both_files_and_a_shop_for_scores(tmp_path):
    (saved(tmp_path) / "searches.jsonl").unlink()
    with pytest.raises(CommandError, match=r"has no searches\.jsonl"):
        simulate(str(tmp_path))
    with pytest.raises(CommandError, match="--scores belongs"):
        simulate(scores=True)
