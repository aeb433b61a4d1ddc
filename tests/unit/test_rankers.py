"""Linear rankers, on a virtual clock."""

import gzip
import json
from itertools import pairwise

import numpy as np
import pytest

from rankvane.contract.messages import Candidate, SelectRequest
from rankvane.errors import CommandError
from rankvane.policies.rankers.dbgd import Dbgd
from rankvane.policies.rankers.imitation import imitate
from rankvane.policies.rankers.mgd import Mgd
from rankvane.policies.rankers.pairwise import ordered_pairs
from rankvane.policies.rankers.pdgd import Pdgd
from rankvane.policies.rankers.ridge import Ridge
from rankvane.policies.rankers.scaling import observe
from rankvane.policies.rankers.table import MAX_FEATURES, tabulate
from rankvane.policies.rankers.trace import ClickedSearch
from rankvane.policies.rankers.versions import MAX_VERSIONS, add_version
from rankvane.policies.rankers.weights import LinearWeights, RankerMemory
from rankvane.simulation.letor.files import Judged, JudgedQuery, read_letor
from rankvane.simulation.letor.play import GRADED_USERS, LetorProtocol, learn_to_rank
from tests.support.commands import rankvane
from tests.support.simulated import RANKERS, offline

UNITS = {"bm25": 1e-3, "price": -1e5, "noise": 1e8}


class Catalogue:
    """Users like a high `bm25` and a low `price`."""

    def __init__(self, name, **options):
        self.surface, self.rng, self.now_s = offline(name, **options), np.random.default_rng(0), 0

    def play(self, rounds, searches=50, units=UNITS, caller_knows=False, explore=True, **request):
        """Returns how good the first result of the last round was, from 0 to 1."""
        for _ in range(rounds):
            self.now_s += 1
            values = self.rng.random((searches, 8, 3))
            liking = self.rng.random((searches, 8)) if caller_knows else values[..., :2].mean(axis=2)
            liking = -np.sort(-liking) if caller_knows else liking
            raw = (values * list(units.values())).tolist()
            pages = [[Candidate(at, dict(zip(units, row, strict=True))) for at, row in enumerate(page)] for page in raw]
            orders = np.array(
                self.surface.select([SelectRequest(page, k=5, **request) for page in pages], self.now_s, explore)
            )
            shown = np.take_along_axis(liking, orders, 1)
            clicked = self.rng.random(shown.shape) < shown**3 / np.arange(1, 6) ** 0.5
            for search, place in np.argwhere(clicked & explore).tolist():
                self.surface.reward(search, orders[search, place])
        return np.mean((shown[:, 0] - liking.mean(axis=1)) / (liking.max(axis=1) - liking.mean(axis=1)).mean())

    def quality(self, **options):
        return self.play(1, 200, explore=False, **options)

    def weights(self):
        [weights] = self.surface.parameters()["linear"].values()
        return weights.raw_weights()


@pytest.mark.parametrize("name", RANKERS)
def test_a_ranker_learns_from_raw_features_with_hundreds_of_searches_in_flight(name):
    catalogue = Catalogue(name)
    assert abs(catalogue.quality()) < 0.2
    catalogue.play(4 if name == "ridge" else 16, 250)
    assert catalogue.quality() > 0.8
    assert catalogue.weights()["bm25"] > 0 > catalogue.weights()["price"]


@pytest.mark.parametrize("weights", [None, {"noise": 1e-20}])
@pytest.mark.parametrize("name", RANKERS)
def test_the_very_first_window_teaches(name, weights):
    catalogue = Catalogue(name, weights=weights)
    catalogue.play(1, 1000)
    catalogue.quality()
    assert catalogue.weights()["bm25"] > 0 > catalogue.weights()["price"]


@pytest.mark.parametrize("name", ["dbgd", "pdgd", "ridge"])
def test_a_good_callers_order_is_kept_when_features_say_nothing(name):
    catalogue = Catalogue(name)
    assert [catalogue.play(rounds, caller_knows=True) > 0.5 for rounds in (2, 10)] == [True, True]
    assert catalogue.quality(caller_knows=True) > 0.9


@pytest.mark.parametrize("size", [1e-6, 1e6])
@pytest.mark.parametrize("name", ["pdgd", "ridge"])
def test_the_size_of_starting_weights_does_not_matter(name, size):
    catalogue = Catalogue(name, weights={"bm25": size})
    assert 0.5 < catalogue.quality() < 0.8
    catalogue.play(2)
    assert catalogue.quality() > 0.5 and catalogue.weights()["bm25"] == pytest.approx(size, rel=0.5)
    catalogue.play(30)
    assert catalogue.quality() > 0.85


@pytest.mark.parametrize("size", [1e-6, 1e6])
def test_a_starting_weight_whose_feature_comes_late_neither_stalls_nor_is_lost(size):
    catalogue = Catalogue("pdgd", weights={"bm25": size})
    catalogue.play(2, units=UNITS | {"bm25": 0})
    catalogue.play(2)
    assert catalogue.quality() > 0.5
    catalogue.play(30)
    assert catalogue.quality() > 0.85


def test_new_units_heal_and_timestamps_teach():
    catalogue = Catalogue("ridge")
    catalogue.play(10)
    catalogue.play(3, units=UNITS | {"noise": 1e14})
    assert catalogue.quality(units=UNITS | {"noise": 1e14}) > 0.8
    surface, page = offline("ridge", weights={}), [Candidate(at, {"time": 1.8e9 + at}) for at in range(3)]
    for second in range(1, 3):
        surface.select([SelectRequest(page)], second)
        surface.reward(0, 2)
    assert surface.select([SelectRequest(page)], 3, explore=False) == [[2, 1, 0]]


@pytest.mark.parametrize("name", RANKERS)
@pytest.mark.parametrize("outlier", [-1e12, 1e300])
def test_outliers_neither_stop_learning_nor_spoil_the_weights(name, outlier):
    surface = offline(name, weights={"a": 1e12, "b": 1e12})
    for second, last in enumerate([outlier, 0, 0, 0], 1):
        page = [Candidate(at, {"a": a, "b": b}) for at, (a, b) in enumerate([(2, 3), (1, 1), (last, last)])]
        surface.reward(0, surface.select([SelectRequest(page, k=2)], second)[0][1])
    [weights] = surface.parameters()["linear"].values()
    assert weights.learned == 3 and np.isfinite(weights.weights).all()


def long_tailed(rng, queries, tails):
    """One feature tells the grade. The others are noise, with a long tail and a size that differs by query."""
    found = []
    for _ in range(queries):
        merit = rng.random(20)
        noise = np.exp(1.5 * rng.standard_normal((20, tails)) + 2 * rng.standard_normal(tails))
        found.append(JudgedQuery(np.column_stack([merit, noise]), (3 * merit**2).astype(int)))
    return Judged([str(at) for at in range(1 + tails)], found)


def ndcg_on_long_tails(ranker, impressions):
    rng, protocol = np.random.default_rng(0), LetorProtocol(GRADED_USERS["perfect"], impressions, scaled=False)
    return learn_to_rank(ranker, long_tailed(rng, 300, 30), long_tailed(rng, 30, 30), protocol, 0).offline[-1]


@pytest.mark.parametrize(("kind", "least"), [(Pdgd, 0.95), (Ridge, 0.95), (Dbgd, 0.8), (Mgd, 0.8)])
def test_long_tails_do_not_drown_a_useful_feature(kind, least):
    assert ndcg_on_long_tails(kind({}), 1000) > least


def test_a_useless_incoming_order_is_unlearned_among_many_features():
    assert ndcg_on_long_tails(Dbgd(), 1000) > 0.7


def scales_after(ranges, start=None):
    model, memory, scales = LinearWeights(np.zeros(1), unseen=dict(start or {})), RankerMemory(), []
    for each in ranges:
        model = observe(model, memory, ["x"], np.array([[0], [each]]), start)
        scales.append(model.scales[1])
    return np.array(scales)


def test_a_scale_outlasts_a_wild_value_and_follows_smaller_units():
    assert scales_after([1] * 100 + [1e30])[-1] < 1.5
    assert scales_after([1e30] + [1] * 20)[-1] == 1
    assert scales_after([1] * 1000 + [1e-6] * 200)[-1] == 1e-6


def test_a_long_tail_is_not_taken_for_new_units_and_a_starting_weight_keeps_its_usual_range():
    ranges = np.exp(3 * np.random.default_rng(0).standard_normal(3000))
    assert scales_after(ranges)[500:].min() > 30
    assert scales_after(ranges, {"x": 1})[-1] == pytest.approx(1, rel=0.3)


def test_a_feature_that_comes_later_is_learned():
    catalogue = Catalogue("ridge")
    catalogue.play(5, units={"bm25": 1, "old": 0, "noise": 1})
    assert set(catalogue.weights()) == {"bm25", "noise"}
    catalogue.play(20)
    assert catalogue.weights()["price"] < 0


@pytest.mark.parametrize("name", ["dbgd", "pdgd"])
def test_clicks_on_a_pinned_result_teach_nothing(name):
    surface = offline(name)
    page = [Candidate(at, {"x": at}) for at in range(3)]
    for second in range(3):
        for search, order in enumerate(surface.select([SelectRequest(page, pinned={"2": 1})] * 20, second)):
            surface.reward(search, order[0])
    assert not surface.state.hashes["rankers"]


def test_a_table_has_numbers_and_booleans_and_zero_for_the_rest():
    table = tabulate([[{"a": 1.0, "b": True}, {"b": 2.0, "a": 3.0}], [{"a": None, "c": 4.0, "d": "text"}], []], 2)
    assert table.names == ["a", "b", "c"]
    assert table.values.tolist() == [[[1, 1, 0], [3, 2, 0]], [[0, 0, 4], [0, 0, 0]], [[0, 0, 0]] * 2]
    crowded = tabulate([[{f"{row}-{at}": 1.0 for at in range(400)} for row in range(3)]], 3, ["2-399"])
    assert len(crowded.names) == MAX_FEATURES and crowded.values[0, 2, crowded.names.index("2-399")] == 1


def test_a_pairs_weight_is_the_share_of_the_swapped_page():
    scores, shown = np.array([0.3, 2.0, -1.0, 0.5, 1.0]), np.array([1, 3, 0, 4])

    def chance(page):
        return np.prod(
            [np.exp(scores[each]) / np.exp(np.delete(scores, page[:at])).sum() for at, each in enumerate(page)]
        )

    impression = ClickedSearch(
        np.eye(5), shown, np.array([False, False, True, False]), scores[None], None, None, 1, 1, 0
    )
    swapped = [chance(page) for page in ([0, 3, 1, 4], [1, 0, 3, 4], [1, 3, 4, 0])]
    assert ordered_pairs(impression, 1)[1] == pytest.approx([each / (each + chance(list(shown))) for each in swapped])


def test_old_versions_thin_out_and_recent_ones_stay():
    versions, model = [], LinearWeights(np.ones(1))
    for _ in range(1000):
        add_version(versions, model, RankerMemory(), 0, "learning")
    numbers = [each.number for each in versions]
    assert len(numbers) == MAX_VERSIONS and numbers[-5:] == [996, 997, 998, 999, 1000]
    assert numbers[0] == 1 and max(later - earlier for earlier, later in pairwise(numbers)) < 150


def test_imitation_finds_the_features_in_use_among_look_alikes():
    rng, pages = np.random.default_rng(0), []
    for _ in range(100):
        page = rng.random((20, 6)) * [1, 1000, 1, 1, 1, 0]
        page[:, 2] = page[:, 0] - page[:, 1] / 1000 + 0.1 * page[:, 2]
        pages.append(page[(page[:, 1] / 500 - page[:, 0]).argsort()])
    found = imitate(pages, rng)
    assert set(found.weights) == {0, 1} and found.agreement > 0.99
    assert found.weights[1] / found.weights[0] == pytest.approx(-1 / 500, rel=0.05)


LETOR = "2 qid:7 1:0.5 2:3 # doc a\n0 qid:9 2:1\n-1 qid:7 1:-1e2 2:0\n"


@pytest.mark.parametrize(
    "text", [LETOR, "\ufeff# Title\r\n\r\n" + LETOR.replace("\n", " \r\n").replace(" 2:", "\t2:").upper()]
)
def test_letor_files_read_the_same_however_they_were_saved(tmp_path, text):
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(text.encode()))
    [(names, queries)] = read_letor([tmp_path / "a.txt.gz"])
    assert names == ["1", "2"]
    assert [[part.tolist() for part in query] for query in queries] == [
        [[[0.5, 3], [-100, 0]], [2, 0]],
        [[[0, 1]], [0]],
    ]


@pytest.mark.parametrize(
    "line", ["1 1:2", "x qid:1 1:2", "1 qid:1 1:0,5", "1 qid:1 1:nan", "1 qid:1 7", "0.5 qid:1 1:2"]
)
def test_a_bad_letor_line_is_named(tmp_path, line):
    (tmp_path / "a.txt").write_text(LETOR + line)
    with pytest.raises(CommandError, match="line 4"):
        read_letor([tmp_path / "a.txt"])


def test_simulate_learns_from_a_letor_file(tmp_path):
    values = np.random.default_rng(0).random((300, 2)).tolist()
    lines = [f"{int(3 * good)} qid:{at // 15} 1:{noise} 2:{100 * good}" for at, (good, noise) in enumerate(values)]
    (tmp_path / "a.txt").write_text("\n".join(lines))
    words = (
        "--searches",
        500,
        "--delay",
        50,
        "--raw",
        "--policy",
        "ridge",
        "--policy",
        '{"name":"linear","weights":{"1":1}}',
    )
    printed = rankvane("simulate", tmp_path / "a.txt", *words, "--json", "--plot", tmp_path / "plot.svg")
    ridge, fixed = json.loads(printed.stdout)["policies"].values()
    assert ridge["offline_ndcg"] > 0.95 > 0.8 > fixed["offline_ndcg"] and ridge["online_score"] > fixed["online_score"]
    assert (tmp_path / "plot.svg").exists()
