"""Users fitted to a click log, and `rankvane simulate` on one."""

import gzip
import json

import numpy as np
import pytest

from rankvane.cli.simulate import simulate
from rankvane.cli.simulate_logged import read_pages
from rankvane.errors import CommandError
from rankvane.policies.thompson import Thompson
from rankvane.simulation.fitted.play import play_fitted
from rankvane.simulation.fitted.world import LoggedPages, fit, fitted_world
from rankvane.simulation.queries.contenders import RankvaneContender
from rankvane.simulation.queries.report import figures
from rankvane.simulation.users import Satisfiable, expected_clicks

ATTRACTION, SATISFACTION = np.array([0.1, 0.3, 0.2, 0.4, 0.6]), np.array([0.3, 0.2, 0.7, 0.5, 0.8])
LINES = [
    *[{"query": "hat", "results": ["d", "a"], "clicks": ["a"]}] * 10,
    {"query": "Shoes ", "results": ["c", "b", "a"]},
    *[{"query": "shoes", "results": ["a", "b", "c"], "clicks": ["c"]}] * 29,
    {"query": "shoes", "results": ["x", "y"], "clicks": ["x"], "offset": 3},
]


def logged(pairs):
    clicks = Satisfiable(SATISFACTION[pairs]).click(ATTRACTION[pairs], np.random.default_rng(1))
    return LoggedPages(pairs, clicks, np.zeros(len(pairs), int))


def saved(folder, lines):
    file = folder / "log.jsonl.gz"
    file.write_bytes(gzip.compress("\n".join(map(json.dumps, lines)).encode()))
    return str(file)


def test_users_click_as_often_as_expected():
    clicks = logged(np.tile(np.arange(5), (40_000, 1))).clicks.sum(axis=1)
    [expected] = expected_clicks(Satisfiable(SATISFACTION[None]), ATTRACTION[None])
    assert clicks.mean() == pytest.approx(expected, rel=0.02)


def test_the_fit_recovers_known_parameters():
    attraction, satisfaction = fit(logged(np.random.default_rng(0).random((20_000, 5)).argsort()))
    assert attraction == pytest.approx(ATTRACTION, abs=0.015)
    assert satisfaction == pytest.approx(SATISFACTION, abs=0.05)


def test_the_default_policy_beats_a_poor_logged_order():
    world = fitted_world(logged(np.tile(np.arange(5), (3000, 1))), 10)
    found = figures(play_fitted(world, RankvaneContender(Thompson(), world, 0), 3000, 0))
    assert 0.1 < found["satisfied_lift"] <= found["satisfied_ideal_lift"]


def test_each_query_keeps_its_commonest_first_page_and_its_share_of_traffic(tmp_path):
    world = fitted_world(read_pages(saved(tmp_path, LINES), 20), 10)
    assert world.searches.tolist() == [30, 10] and world.sizes.tolist() == [3, 2]
    assert world.attraction.argmax(axis=1).tolist() == [2, 1] and world.attraction[1, 2] == 0
    assert world.draw_rows(4000, np.random.default_rng(0)).mean() == pytest.approx(0.25, abs=0.03)


def test_the_command_reports_against_the_logged_order(tmp_path, capsys):
    simulate(saved(tmp_path, LINES), searches=1000, plot=tmp_path / "plot.svg", as_json=True)
    printed = capsys.readouterr()
    policies = json.loads(printed.out)["policies"]
    assert policies["incoming"]["lift"] == policies["incoming"]["satisfied_first_lift"] == 0
    assert policies["thompson"]["satisfied_lift"] > 0
    assert "left out" in printed.err and (tmp_path / "plot.svg").exists()


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        ([{"results": ["a", "b"]}], {}, "no click"),
        ([{"document": "a", "position": 1, "click": 1}], {}, "two results or more"),
        (LINES[-1:], {}, "no first page"),
        ([{"results": ["a"], "clicks": ["b"]}], {}, "line 1"),
        (LINES, {"user": "cascade"}, "its own users"),
    ],
)
def test_unsuitable_input_is_refused(tmp_path, lines, options, message):
    with pytest.raises(CommandError, match=message):
        simulate(saved(tmp_path, lines), plot=tmp_path / "plot.svg", **options)
