"""Estimates, against the truth and against plain arithmetic."""

import json

import numpy as np
import pytest

from loadtest.counterfactuals import TARGETS, simulated_archive
from rankvane.contract.settings import Settings, default_settings
from rankvane.errors import CommandError
from rankvane.evaluation.estimates import Sums, groups_of
from rankvane.evaluation.evaluating import evaluate
from rankvane.evaluation.feature_sets import fit_feature_sets
from rankvane.evaluation.judgments import judge
from rankvane.evaluation.logs.opening import open_log
from rankvane.evaluation.past_searches import parts_of
from rankvane.evaluation.replaying import queue, replay
from rankvane.evaluation.targets import as_logged, target_of
from rankvane.policies.incoming import Incoming
from rankvane.policies.random import Random
from rankvane.policies.thompson import Thompson
from tests.support.commands import rankvane

RATES = np.array([0.1, 0.2, 0.6])


def quietly(rows):
    """In place of a progress bar."""


def estimates(place, targets):
    found = evaluate(open_log(str(place), None, ["click"]), targets, ["click"])
    return {name: each["click"] for name, each in found.items()}


def bandit_log(file, chances, rows=6000):
    rng = np.random.default_rng(0)
    items = rng.choice(3, rows, p=chances)
    clicks, propensities = (rng.random(rows) < RATES[items]).astype(int), np.array(chances)[items]
    lines = [f"{at},{item},{at % 3 + 1},{clicks[at]},{propensities[at]}" for at, item in enumerate(items)]
    file.write_text("\n".join([",item_id,position,click,propensity_score", *lines]))
    return clicks, propensities


def test_ips_and_snips_are_the_plain_formulas(tmp_path):
    clicks, propensities = bandit_log(tmp_path / "obd.csv", [0.7, 0.2, 0.1])
    printed = json.loads(
        rankvane("evaluate", tmp_path / "obd.csv", "--format", "obd", "--policy", "random", "--json").stdout
    )
    weights = 1 / 3 / propensities
    assert printed["ips"]["value"] == pytest.approx((weights * clicks).mean(), abs=1e-12)
    assert printed["snips"]["value"] == pytest.approx(weights @ clicks / weights.sum(), abs=1e-12)
    assert printed["dr"]["high"] - printed["dr"]["low"] < 0.8 * (printed["ips"]["high"] - printed["ips"]["low"])
    assert printed["effective_sample_size"] == pytest.approx(weights.sum() ** 2 / (weights @ weights))
    assert all(
        printed[name]["high"] - 0.06 < printed[name]["low"] < RATES.mean() < printed[name]["high"]
        for name in ("ips", "snips", "dr")
    )


@pytest.mark.parametrize("settings", [default_settings(), Settings(Random(), holdout=0)])
def test_an_archive_gives_intervals_that_hold_the_truth_or_no_number(tmp_path, settings):
    truths = simulated_archive(str(tmp_path), settings, 4000, 0)
    found = estimates(tmp_path, {name: target_of(each) for name, each in TARGETS.items()} | {"logged": as_logged})
    logged = found.pop("logged")
    assert [each.value for each in (logged.ips, logged.snips, logged.dr)] == pytest.approx([logged.observed] * 3)
    answered = {name for name, each in found.items() if not each.problem}
    assert {"thompson", "incoming"} <= answered and ("random" in answered) == (settings.policy == Random())
    for name, each in found.items():
        for interval in each.ips, each.snips, each.dr:
            assert (interval.value is not None) == (name in answered)
            # Of a dozen 95% intervals, one may well miss narrowly.
            assert name not in answered or interval.low - 0.03 < truths[name] < interval.high + 0.03


def test_a_log_that_never_explored_supports_no_answer(tmp_path):
    rows = [f"{at % 4},{at % 2},1" for at in range(400)]
    (tmp_path / "log.csv").write_text("\n".join(["document,click,propensity", *rows]))
    [found] = estimates(tmp_path / "log.csv", {"random": target_of(Random())}).values()
    assert found.snips.value is None and found.unsupported == pytest.approx(0.75) and "exploration" in found.problem
    (tmp_path / "log.csv").write_text("\n".join(["document,click,note", *rows]))
    with pytest.raises(CommandError, match="no propensities"):
        estimates(tmp_path / "log.csv", {"random": target_of(Random())})


def test_replay_and_the_queue_let_a_policy_learn(tmp_path):
    bandit_log(tmp_path / "uniform.csv", [1 / 3] * 3), bandit_log(tmp_path / "skewed.csv", [0.5, 0.3, 0.2])
    uniform, skewed = (open_log(str(tmp_path / name), None, ["click"]) for name in ("uniform.csv", "skewed.csv"))
    for found in replay(uniform, Thompson(), "click", quietly), queue(skewed, Thompson(), "click", quietly):
        assert 0.52 < found.value < 0.63 and 1000 < found.rounds < 2400
    assert replay(uniform, Random(), "click", quietly).value == pytest.approx(RATES.mean(), abs=0.03)
    with pytest.raises(CommandError, match="queue"):
        replay(skewed, Thompson(), "click", quietly)


@pytest.fixture
def featured(tmp_path):
    rng, lines = np.random.default_rng(0), []
    for values in rng.random((3000, 3, 2)).tolist():
        candidates = [
            {"id": at, "features": {"good": 1000 * good, "noise": noise}} for at, (good, noise) in enumerate(values)
        ]
        shown = int(rng.integers(3))
        clicks = [shown] * int(rng.random() < values[shown][0])
        lines.append(
            json.dumps({"candidates": candidates, "results": [shown], "clicks": clicks, "propensities": [1 / 3]})
        )
    (tmp_path / "log.jsonl").write_text("\n".join(lines))
    return tmp_path / "log.jsonl"


def test_cross_validation_tells_a_useful_feature_from_noise(featured):
    fitted = fit_feature_sets(
        open_log(str(featured), None, ["click"]), [["good", "noise"], ["noise"]], "click", quietly
    )
    found = estimates(featured, dict(enumerate([*(target for target, _ in fitted), target_of(Incoming())])))
    assert [each.snips.value for each in found.values()] == pytest.approx([0.75, 0.5, 0.5], abs=0.04)


def test_a_sweep_over_a_weight_is_a_curve(featured, tmp_path):
    words = (
        "--policy",
        '{"name":"linear","weights":{"noise":1}}',
        "--sweep",
        "weights.good=-0.1:0.1:3",
        "--plot",
        tmp_path / "s.png",
    )
    found = json.loads(rankvane("evaluate", featured, *words, "--json").stdout)["policies"]
    assert [each["snips"]["value"] for each in found.values()] == pytest.approx([0.25, 0.5, 0.75], abs=0.04)
    assert (tmp_path / "s.png").exists()


def test_judgments_are_corrected_for_position_and_stay_text(tmp_path):
    rng, rows = np.random.default_rng(0), ["query,document,position,click"]
    for _ in range(4000):
        order = ["top", "low"] if rng.random() < 0.8 else ["low", "top"]
        rows += [f"=1+1,{name},{at},{int(rng.random() < 0.5 / at**2)}" for at, name in enumerate(order, 1)]
    (tmp_path / "log.csv").write_text("\n".join(rows))
    judged = list(judge(open_log(str(tmp_path / "log.csv"), None, ["click"]), "click", quietly))
    assert [each.relevance for each in judged] == pytest.approx([0.5, 0.5], abs=0.05)
    assert rankvane("export", tmp_path / "log.csv").stdout.splitlines()[1].startswith("'=1+1,")


def test_a_grown_log_keeps_the_ids_of_its_whole_parts(tmp_path):
    def ids(count):
        rows = [f"q{at % 2},d{at // 2 % (10, 40)[at % 2]},1,0" for at in range(count)]
        (tmp_path / "log.csv").write_text("\n".join(["query,document,position,click", *rows]))
        return [part.id for part in parts_of(open_log(str(tmp_path / "log.csv"), None, ["click"]), "s", ["click"])]

    assert ids(4100)[:4] == ids(4000)


@pytest.mark.parametrize(("queries", "every", "cause"), [(1000, 3, "lacks candidates"), (1, 9999, "no rewards")])
def test_a_log_that_cannot_tell_gives_no_estimate(tmp_path, queries, every, cause):
    rows = [f"q{at // 2 % queries},d{at % 4},1,{int(at % every == every - 1)},0.25" for at in range(2000)]
    (tmp_path / "log.csv").write_text("\n".join(["query,document,position,click,propensity", *rows]))
    answer = rankvane("evaluate", tmp_path / "log.csv", "--policy", "random", "--json")
    assert cause in json.loads(answer.stdout)["problem"]


@pytest.mark.parametrize("method", ["weights", "replay", "queue"])
def test_one_misspelt_feature_among_the_weights_is_named(featured, method):
    policy = '{"name":"linear","weights":{"good":1,"niose":1}}'
    answer = rankvane("evaluate", featured, "--policy", policy, "--method", method)
    assert answer.returncode == 1 and "'niose'" in answer.stderr and "good, noise" in answer.stderr


def test_a_feature_that_only_the_end_of_a_log_has_is_no_misspelling(featured):
    last = {"candidates": [{"id": 0, "features": {"late": 1}}], "results": [0], "propensities": [1]}
    featured.write_text(f"{featured.read_text()}\n{json.dumps(last)}")
    answer = rankvane("evaluate", featured, "--policy", '{"name":"linear","weights":{"late":1}}', "--json")
    assert json.loads(answer.stdout)["snips"]["value"] == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize(("expected_rewards", "reward"), [(3, 1), (5, 1), (3, -20)])
def test_intervals_hold_the_truth_when_rewards_are_few(expected_rewards, reward):
    rng, rows, chances = np.random.default_rng(0), 2000, np.array([0.85, 0.1, 0.05])
    # The documents that the log seldom shows are the better ones, so their rewards are often missing.
    rates = RATES * expected_rewards / rows / (chances @ RATES)
    truths, held = reward * np.array([rates.mean()] * 3 + [rates.mean() - chances @ rates]), []
    for _ in range(200):
        items, sums = rng.choice(3, (rows, 1), p=chances), Sums()
        weights, rewards = 1 / 3 / chances[items], reward * (rng.random((rows, 1)) < rates[items]).astype(float)
        groups = groups_of(np.zeros(rows, np.uint64), 0)
        sums.add(groups, np.ones((rows, 1)), weights, rewards, weights * rewards, None)
        if not (found := sums.estimates()).problem:
            assert found.ips.value == pytest.approx((weights * rewards).mean())
            intervals = found.ips, found.snips, found.dr, found.gain
            held.append([each.low <= truth <= each.high for each, truth in zip(intervals, truths, strict=True)])
    assert len(held) > 170 and np.mean(held, axis=0).min() >= 0.93


def test_one_reward_leaves_the_uncertainty_of_a_count_of_one(tmp_path):
    rows = [f"a,{int(at == 7)},1" for at in range(500)]
    (tmp_path / "log.csv").write_text("\n".join(["document,click,propensity", *rows]))
    [logged] = estimates(tmp_path / "log.csv", {"logged": as_logged}).values()
    replayed = replay(open_log(str(tmp_path / "log.csv"), None, ["click"]), Random(), "click", quietly)
    # The exact Poisson bound for one event is 5.57.
    highs = [500 * each.high for each in (logged.snips, logged.bottou.outer, replayed)]
    assert highs == pytest.approx([5.57] * 3, abs=0.15) and logged.gain.low == logged.gain.high == 0
