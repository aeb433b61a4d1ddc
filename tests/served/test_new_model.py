"""A new model is one file and one name in `PosteriorModel`. A copy of the package is given just those two."""

import shutil
import subprocess
import sys

import pytest

from loadtest.servers import ROOT, Server, clean_environment, wait_for
from tests.support.frontend import Frontend

CANDIDATES = list("abcd")
TOY = {"name": "thompson", "model": "toy"}
SIMULATION = """
from rankvane.contract.messages import SelectRequest
from tests.support.simulated import offline

def best_order():
    return surface.select([SelectRequest(list("abcd"), "never searched")], 0, explore=False)[0]

surface = offline("thompson:toy")
print(best_order())
for search, _ in enumerate(surface.select([SelectRequest(list("abcd"), "taught")] * 50, 0)):
    surface.reward(search, 3)
print(best_order())
"""


@pytest.fixture(scope="module")
def with_toy(tmp_path_factory):
    """The environment in which Python imports the copy, and not the checkout."""
    package = shutil.copytree(ROOT / "rankvane", tmp_path_factory.mktemp("toy") / "rankvane")
    shutil.copy(ROOT / "tests/support/toy_model.py", package / "models/toy.py")
    registry, line = package / "policies/base.py", "PosteriorModel = Literal["
    registry.write_text(registry.read_text().replace(line, f'{line}"toy", '))
    return {"PYTHONPATH": f"{package.parent}:{ROOT}", "PYTHONSAFEPATH": "1"}


@pytest.fixture(scope="module")
def server(with_toy):
    with Server("--workers", "1", environment=with_toy) as running:
        yield running
        assert "Traceback" not in (output := running.log_file.read_text()), output


def search(frontend, users, **request):
    return frontend.select_many([{"candidates": CANDIDATES, "user": each, **request} for each in users])


def best_order(frontend):
    """Ask for a query that has no counters, so only the toy model can know better than the caller."""
    return "".join(frontend.select(CANDIDATES, query="never searched", learn=False)["results"])


def test_it_learns_in_the_simulator(with_toy):
    printed = subprocess.check_output([sys.executable, "-c", SIMULATION], env=clean_environment(with_toy), text=True)
    assert printed.splitlines() == ["[0, 1, 2, 3]", "[3, 0, 1, 2]"]


def test_it_learns_on_a_server(server):
    frontend = Frontend(server, policy=TOY, click_window_s=0.5)
    assert best_order(frontend) == "abcd"
    frontend.click_many(search(frontend, range(50)), "d")
    wait_for(lambda: best_order(frontend) == "dabc", "the clicks to be learned")


def test_it_learns_in_an_arm_and_takes_that_along_when_promoted(server):
    frontend = Frontend(server, policy={"name": "incoming"}, click_window_s=0.5)
    experiment = {"surface": frontend.name, "method": "ab", "arms": {"old": {"name": "incoming"}, "toy": TOY}}
    server.api("PUT", "experiments/toy", json=experiment).raise_for_status()
    frontend.click_many(search(frontend, range(600), k=1), "d")
    frontend.await_settled()
    assert best_order(frontend) == "abcd"

    server.api("POST", "experiments/toy/promote", json={"arm": "toy"}).raise_for_status()
    wait_for(lambda: best_order(frontend) == "dabc", "the arm's model to serve")
    own = f"rankvane:{{{frontend.name}:0}}:toy".encode()
    wait_for(lambda: server.redis().keys(f"*{{{frontend.name}:*toy") == [own], "the arm's copy to be deleted")
