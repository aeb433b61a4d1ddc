"""The default policy against the logged order, with users fitted to the real logs of NAVER and Yandex."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from loadtest.results import Result
from rankvane.cli.simulate_logged import read_pages
from rankvane.policies.thompson import Thompson
from rankvane.simulation.fitted.play import play_fitted
from rankvane.simulation.fitted.world import LoggedPages, fitted_world
from rankvane.simulation.queries.contenders import RankvaneContender
from rankvane.simulation.queries.report import figures
from rankvane.tabular.tables import read_lines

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
        world = fitted_world(_pages(file), SHOWN)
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


def _pages(file: Path) -> LoggedPages:
    """Read a log without the searches that list a result twice, which the reader refuses. NAVER's has 90."""
    with TemporaryDirectory() as folder:
        clean = Path(folder, "log.jsonl")
        lines = ((line, json.loads(line)["results"]) for line in read_lines(file))
        clean.write_text("".join(line for line, ids in lines if len(set(ids)) == len(ids)), encoding="utf-8")
        return read_pages(str(clean), SHOWN)
