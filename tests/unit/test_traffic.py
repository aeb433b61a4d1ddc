"""Ordinary traffic does not make the ranking worse."""

import csv
import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from loadtest.traffic.cases import CASES, INCOMPARABLE
from loadtest.traffic.site import Site, play
from rankvane.contract.messages import Candidate, SelectRequest
from rankvane.core.lift import measure_lift
from tests.support.commands import rankvane
from tests.support.simulated import click_rounds, offline

SITE = Site(click_rate=0.3, shown=10, searches=150, step_s=150, steps=16)


@cache
def played(name, twin=False):
    return play(SITE, CASES[name], seed=0, twin=twin)


@pytest.mark.parametrize("name", CASES)
def test_each_case_keeps_up_with_its_clean_twin(name):
    case = CASES[name]
    (lifts, surface), twin = played(name), played(name if case.twin or case.from_start else "sale", twin=True)
    comparable = ~np.array(INCOMPARABLE.get(name, [False, False]))
    # Until a restart has tried other results, such a crawler cannot be told from a change of meaning.
    # Values change what is explored from the first search on, so that case and its twin differ by chance too.
    least = {"crawler with new sessions": [0.95, 0.98], "price as value": 0.95}.get(name, 0.98) * twin.lifts
    assert (lifts > least)[comparable].all()
    assert lifts.min() > 0.98 and not surface.summary.events.get("confirmed")


def test_a_crawler_that_follows_every_link_is_left_out_of_the_lift():
    crawled, clean = (
        measure_lift([each.offline.summary], each.offline.surface.lift_epoch)
        for each in (played("crawler that follows links"), played("sale", twin=True))
    )
    assert crawled.value == pytest.approx(clean.value, abs=0.03)
    assert crawled.policy.searches == clean.policy.searches


def test_the_click_level_falls_when_clicks_stop_and_returns_with_them():
    broken = play(SITE, replace(CASES["tracking breaks"], lasting=True), seed=0)
    assert broken.offline.summary.traffic.click_level < 0.01
    assert played("tracking breaks").offline.summary.traffic.click_level == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("policy", ["thompson", "thompson:glm"])
@pytest.mark.parametrize("pays", [False, True])
def test_value_moves_a_result_only_where_it_pays(policy, pays):
    surface, prices = offline(policy), [15, 15, 15, 150]
    candidates = [Candidate(name, value=price) for name, price in zip("abcd", prices, strict=True)]

    def first_for(query):
        return surface.select([SelectRequest(candidates, query)], 0, explore=False)[0][0]

    def draw(rng):
        request = {"candidates": candidates, "query": f"q{rng.integers(100)}", "user": rng.bytes(8).hex()}
        return request, [0.3, 0.2, 0.15, 0.12 if pays else 0.01]

    assert first_for("never seen") == 0
    click_rounds(surface, draw, 40, np.random.default_rng(0), k=4)
    assert first_for("never seen") == (3 if pays else 0)


@pytest.mark.parametrize("policy", ["thompson", "thompson:glm"])
def test_a_pinned_result_teaches_nothing(policy):
    surface, ids, rates = offline(policy), list(range(20)), [0.9 if at == 18 else 0.3 / (at + 1) for at in range(20)]
    click_rounds(
        surface, lambda _: ({"candidates": ids, "pinned": {"18": 1}}, rates), 15, np.random.default_rng(0), k=10
    )
    assert surface.select([SelectRequest(ids)], 0, explore=False)[0].index(18) >= 5


@pytest.mark.parametrize("robot", [{"user": "robot", "clicks": ["e"]}, {"clicks": list("abcde")}])
def test_export_is_not_swayed_by_a_robot(tmp_path, robot):
    people = [{"user": each, "clicks": ["a"] if each % 15 == 0 else []} for each in range(1000)]
    log = tmp_path / "log.jsonl"
    log.write_text("\n".join(json.dumps({"results": list("abcde")} | each) for each in people + [robot] * 100))
    judgments = {each["document"]: each for each in csv.DictReader(rankvane("export", log).stdout.splitlines())}
    assert (judgments["a"]["grade"], judgments["e"]["grade"]) == ("3", "0")


def test_export_leaves_filtered_lists_out(tmp_path):
    usual, niche = {"candidates": list("abcdefghij"), "results": list("abc")}, {"candidates": list("ij")}
    lines = [usual | {"clicks": ["a"]}, usual, usual, niche | {"results": ["i", "j"], "clicks": ["j"]}] * 50
    (log := tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, lines)))
    assert [each["document"] for each in csv.DictReader(rankvane("export", log).stdout.splitlines())] == list("acb")


def test_searches_before_any_click_leave_the_order_alone():
    surface = offline("thompson")
    for second in range(20):
        surface.select([SelectRequest(list("abc"), user=f"{second}.{each}") for each in range(50)], second / 10)
    assert surface.select([SelectRequest(list("abc"))], 2, explore=False) == [[0, 1, 2]]
