"""The default policy against the logged order, with users fitted to the real logs of NAVER and Yandex."""

from pathlib import Path

import numpy as np

from loadtest.results import Result
from rankvane.cli.simulate_logged import read_pages
from rankvane.policies.thompson import Thompson
from rankvane.simulation.fitted.play import play_fitted
from rankvane.simulation.fitted.world import fitted_world
from rankvane.simulation.queries.contenders import RankvaneContender
from rankvane.simulation.queries.report import figures

SHOWN = 10
SEEDS = range(100_000, 100_003)
_ROWS = {
    "lift": "clicks",
    "first_lift": "clicks, first tenth",
    "satisfied_lift": "satisfied searches",
    "satisfied_first_lift": "satisfied searches, first tenth",
    "satisfied_ideal_lift": "satisfied searches, ideal order",
}
_TARGETS = "satisfied_lift", "satisfied_first_lift"


def run(data: Path | None) -> list[Result]:
    """Play as many searches as each log has, and report the mean and the range over the seeds."""
    files = {name: data / f"{name}.jsonl.gz" for name in ("naver", "yandex")} if data else {}
    if not (files and all(file.exists() for file in files.values())):
        return [Result("skipped", "pass --data with the folder that has naver.jsonl.gz and yandex.jsonl.gz")]
    results = []
    for name, file in files.items():
        world = fitted_world(read_pages(str(file), SHOWN), SHOWN)
        runs = [
            figures(play_fitted(world, RankvaneContender(Thompson(), world, seed), int(world.searches.sum()), seed))
            for seed in SEEDS
        ]
        for key, what in _ROWS.items():
            lifts = np.array([each[key] for each in runs])
            measured = f"{lifts.mean():+.2%} ({lifts.min():+.2%} to {lifts.max():+.2%})"
            result = Result(f"{name}: {what}", measured)
            results.append(result._replace(target="above 0", met=lifts.mean() > 0) if key in _TARGETS else result)
    return results
