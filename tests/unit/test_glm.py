"""The logistic model, on raw features."""

import numpy as np
import pytest
from scipy.special import expit

from rankvane.contract.messages import Candidate
from rankvane.models.glm import pack_evidence, unpack_evidence
from rankvane.policies.glm import model, roster, vocabulary
from rankvane.policies.glm.blocks import Blocks
from rankvane.policies.glm.training import GlmMemory
from rankvane.policies.glm.vocabulary import Vocabulary
from rankvane.records.packing import unpack_arrays
from tests.support.simulated import click_rounds, offline

EXPLORERS = ["thompson:glm", "ucb:glm", "epsilon_greedy:glm"]


def fresh_documents(describe, sign=1):
    """Documents that never recur, so that only their features can say anything."""

    def draw(rng):
        quality = rng.standard_normal(8)
        candidates = [Candidate(int(rng.integers(1 << 60)), describe(float(each), rng)) for each in quality]
        return {"candidates": candidates}, expit(sign * 1.2 * quality - 2)

    return draw


DESCRIPTIONS = {
    "plain": lambda quality, rng: {"x": quality},
    "tiny and far from zero": lambda quality, rng: {"x": 5 + quality * 1e-9},
    "huge": lambda quality, rng: {"x": -quality * 1e30},
    "heavy-tailed": lambda quality, rng: {"x": float(np.exp(2 * quality))},
    "with wild outliers": lambda quality, rng: {"x": 1e300 if rng.random() < 0.002 else quality},
    "sometimes missing": lambda quality, rng: {"x": quality if rng.random() < 0.95 else None},
    "a string": lambda quality, rng: {"x": str(round(2 * quality))},
    "booleans": lambda quality, rng: {str(cut): quality > cut for cut in (-1, 0, 0.5, 1, 1.5)},
    "among junk": lambda quality, rng: (
        {"x": quality, "id": str(rng.random()), "one": 1.0}
        | {f"noise{at}": each for at, each in enumerate(rng.random(10).tolist())}
    ),
}


@pytest.mark.parametrize("kind", DESCRIPTIONS)
def test_new_documents_are_ranked_by_a_feature_in_any_form(kind):
    shares = click_rounds(
        offline("thompson:glm"), fresh_documents(DESCRIPTIONS[kind]), 25, np.random.default_rng(0), k=3
    )
    assert shares[0] < 0.5 and shares[-8:].mean() > 0.9


@pytest.mark.parametrize("name", EXPLORERS)
@pytest.mark.parametrize("through", ["ids", "features"])
def test_the_context_picks_the_document(name, through):
    def draw(rng):
        age, phone = float(rng.uniform(10, 90)), bool(rng.random() < 0.5)
        kinds = rng.permutation(3).tolist()
        best = 0 if phone else 1 + (age > 50)
        candidates = kinds
        if through == "features":
            candidates = [Candidate(int(rng.integers(1 << 60)), {"kind": "abc"[kind]}) for kind in kinds]
        fields = {"candidates": candidates, "context": {"age": age}, "region": "IN" if phone else "US"}
        return fields, [0.6 if kind == best else 0.1 for kind in kinds]

    assert click_rounds(offline(name), draw, 40, np.random.default_rng(0))[-10:].mean() > 0.9


def test_learning_from_one_search_at_a_time_works_too():
    draw = fresh_documents(lambda quality, rng: {"x": 1000 + quality})
    assert click_rounds(offline("thompson:glm"), draw, 400, np.random.default_rng(0), batch=1, k=3)[-100:].mean() > 0.9


def test_a_feature_added_later_is_picked_up_without_a_dip():
    surface, rng = offline("thompson:glm"), np.random.default_rng(0)

    def blurred(quality, rng):
        return {"old": quality + float(rng.standard_normal())}

    before = click_rounds(surface, fresh_documents(blurred), 30, rng, k=3)[-10:].mean()
    after = click_rounds(
        surface, fresh_documents(lambda quality, rng: blurred(quality, rng) | {"new": 1e4 * quality}), 30, rng, k=3
    )
    assert after[:3].mean() > before - 0.05 and after[-10:].mean() > 0.95 > before + 0.1


def test_it_loses_nothing_on_steady_data_and_follows_a_reversal():
    surface, rng = offline("thompson:glm"), np.random.default_rng(0)
    click_rounds(surface, fresh_documents(DESCRIPTIONS["plain"]), 100, rng, k=3)
    assert unpack_arrays(surface.state.hashes["glm"]["memory"], GlmMemory).progress.faded == 0
    assert click_rounds(surface, fresh_documents(DESCRIPTIONS["plain"], sign=-1), 20, rng, k=3)[-5:].mean() > 0.9


def test_a_document_that_was_written_off_comes_back_when_tastes_swap():
    surface, rng = offline("thompson:glm"), np.random.default_rng(0)
    click_rounds(surface, lambda rng: ({"candidates": list("abcd")}, [0.3, 0.1, 0.1, 0.02]), 100, rng)
    shares = click_rounds(surface, lambda rng: ({"candidates": list("abcd")}, [0.02, 0.1, 0.1, 0.3]), 50, rng)
    assert shares[-10:].mean() > 0.9


def test_position_is_not_mistaken_for_quality():
    surface, rng = offline("thompson:glm"), np.random.default_rng(0)
    # Shown last, the better document gets fewer clicks than the first does.
    shares = click_rounds(surface, lambda rng: ({"candidates": list("abcd")}, [0.2, 0.1, 0.1, 0.45]), 60, rng, k=4)
    assert shares[-10:].mean() > 0.95


def test_the_model_stays_within_its_bounds(monkeypatch):
    monkeypatch.setattr(roster, "MAX_WEIGHT_BYTES", 200_000)

    def draw(rng):
        flood = {f"name{rng.integers(10**6)}": float(rng.random()) for _ in range(5)}
        return {"candidates": [Candidate(int(rng.integers(1 << 60)), flood)], "context": flood}, [0.2]

    surface = offline("thompson:glm")
    click_rounds(surface, draw, 6, np.random.default_rng(0))
    glm = surface.parameters()["glm"][1]
    assert (len(glm.features.columns), len(glm.context.columns)) == (
        model.MAX_FEATURE_COLUMNS,
        model.MAX_CONTEXT_COLUMNS,
    )
    assert glm.documents[:-1].nbytes <= 200_000 and surface.state.hashes["glm"].keys() - {"model", "memory"} == set(
        glm.keys.tolist()
    )


def test_a_column_that_fell_out_of_use_goes_to_a_newcomer():
    known = Vocabulary(2, bends=False).observing([{"old": 1.0, "kept": 1.0}], 1)
    assert [each.name for each in known.observing([{"kept": 1.0, "new": 1.0}], 2).columns] == ["old", "kept"]
    later = known.observing([{"kept": 1.0, "new": 1.0}], 2 + vocabulary.IDLE_DECISIONS)
    assert later.encode([{"new": 1.0}, {"old": 1.0, "kept": True}]).tolist() == [[1, 0], [0, 1]]


def test_stored_evidence_opens_in_a_wider_model():
    square = np.random.default_rng(0).random((2, 3, 3))
    blocks = Blocks(square + square.mT, square[:, 0])
    opened, expected = unpack_evidence([*pack_evidence(blocks), None], 5), blocks.resized(3, 5)
    assert (opened.precision == expected.precision).all() and (opened.shift == expected.shift).all()


CHANGES = {
    "a constant begins to vary": (lambda quality, rng: {"x": 0.1}, lambda quality, rng: {"x": 50 + 10 * quality}),
    "cents become dollars": (
        lambda quality, rng: {"x": 5e3 + 1e3 * quality},
        lambda quality, rng: {"x": 50 + 10 * quality},
    ),
    "strings took every column": (
        lambda quality, rng: {name: str(rng.integers(200)) for name in "ab"},
        lambda quality, rng: {name: str(rng.integers(200)) for name in "ab"} | {"x": quality},
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_feature_is_soon_of_use_after_a_change(change):
    surface, rng = offline("thompson:glm"), np.random.default_rng(0)
    before, after = map(fresh_documents, CHANGES[change])
    click_rounds(surface, before, 20, rng, k=3)
    assert click_rounds(surface, after, 12, rng, k=3)[-4:].mean() > 0.9
