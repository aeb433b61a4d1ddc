"""Whether evaluation's intervals cover the truth, and what a million rows cost."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
from pyarrow import csv

from loadtest.results import Result
from loadtest.servers import RANKVANE
from rankvane.arrays import Floats
from rankvane.contract.messages import SelectRequest
from rankvane.contract.settings import Settings, default_settings
from rankvane.draws import Draws
from rankvane.evaluation.evaluating import evaluate
from rankvane.evaluation.logs.opening import open_log
from rankvane.evaluation.targets import as_logged, target_of
from rankvane.policies.base import Prediction
from rankvane.policies.epsilon_greedy import EpsilonGreedy
from rankvane.policies.incoming import Incoming
from rankvane.policies.random import Random
from rankvane.policies.registry import SinglePolicy
from rankvane.policies.thompson import Thompson
from rankvane.policies.ucb import Ucb
from rankvane.simulation.offline import Offline
from rankvane.simulation.queries.world import RANKINGS, World, default_attraction, ranked_world
from rankvane.simulation.users import PositionBased, expected_clicks
from rankvane.store.archive.files import Archive
from rankvane.store.archive.rows import decision_rows
from rankvane.store.archive.schema import SETTINGS_KEY

RUNS, SEARCHES, QUERIES, CANDIDATES, SHOWN = 100, 10_000, 200, 20, 10
TARGETS: dict[str, SinglePolicy] = {
    "thompson": Thompson(),
    "thompson, narrower": Thompson(exploration=0.02),
    "incoming": Incoming(),
    "ucb": Ucb(),
    "epsilon_greedy": EpsilonGreedy(),
    "random": Random(),
}
ESTIMATORS = "ips", "snips", "dr"
_USER, _ROUND = PositionBased(), 100


def simulated_archive(folder: str, settings: Settings, searches: int, seed: int) -> dict[str, float]:
    """Returns each target's true clicks for a search, had it acted on the same beliefs."""
    rng = np.random.default_rng(seed)
    world = ranked_world(default_attraction(QUERIES, CANDIDATES, rng), RANKINGS["good"], SHOWN, rng)
    offline, queries = Offline(settings, seed), world.draw_rows(searches, rng)
    offline.settled = []
    for start in range(0, searches, _ROUND):
        own = queries[start : start + _ROUND]
        requests = [
            SelectRequest(
                [f"{query}-{each}" for each in range(CANDIDATES)], f"query {query}", SHOWN, user=start + at + 1
            )
            for at, query in enumerate(own.tolist())
        ]
        orders = np.array(offline.select(requests, 1 + start / 10))
        for search, place in np.argwhere(_USER.click(world.attraction[own[:, None], orders], rng)).tolist():
            offline.reward(search, orders[search, place])
    offline.select([], searches + settings.click_window_s)
    rows = decision_rows(
        offline.settled, offline.surface, lambda entry, count: [f"{entry}.{at}" for at in range(count)]
    )
    rows = rows.replace_schema_metadata({SETTINGS_KEY: msgspec.json.encode(settings)})
    Archive(folder).add("decisions", "simulated", "all", rows, np.zeros(len(rows), int))
    return _truths(rows, World(world.attraction[queries], SHOWN), rng)


def _truths(rows: pa.Table, world: World, rng: np.random.Generator) -> dict[str, float]:
    location, spread = (np.stack(rows[name].to_numpy()) for name in ("location", "spread"))
    draws = Draws(*(rng.integers(2**64, size=size, dtype=np.uint64) for size in ((len(rows), 1), (1, CANDIDATES))))
    prediction = Prediction(
        "gamma", location, spread, None, rows["experience"].to_numpy()[:, None], [CANDIDATES] * len(rows), draws
    )
    pages = {name: (-each.scores(prediction)).argsort(kind="stable")[:, :SHOWN] for name, each in TARGETS.items()}
    return {
        name: float(expected_clicks(_USER, np.take_along_axis(world.attraction, page, 1)).mean())
        for name, page in pages.items()
    }


def _one_run(seed: int) -> tuple[Floats, float]:
    """For each target: whether each interval covers, the unsupported share, and the width of `snips`."""
    with tempfile.TemporaryDirectory() as folder:
        truths = simulated_archive(folder, default_settings(), SEARCHES, seed)
        targets = {name: target_of(each) for name, each in TARGETS.items()} | {"logged": as_logged}
        found = {
            name: each["click"]
            for name, each in evaluate(open_log(folder, None, ["click"]), targets, ["click"]).items()
        }
    table = np.full((len(TARGETS), len(ESTIMATORS) + 2), np.nan)
    for row, (name, truth) in zip(table, truths.items(), strict=True):
        row[-2], intervals = found[name].unsupported, [getattr(found[name], each) for each in ESTIMATORS]
        if not found[name].problem:
            row[:-2], row[-1] = (
                [each.low <= truth <= each.high for each in intervals],
                (intervals[1].high - intervals[1].low) / truth,
            )
    return table, max(abs(getattr(found["logged"], each).value - found["logged"].observed) for each in ESTIMATORS)


def coverage() -> list[Result]:
    with ProcessPoolExecutor() as pool:
        tables, errors = zip(*pool.map(_one_run, range(100_000, 100_000 + RUNS)), strict=True)
    results = [
        Result("the log's own policy, from what was observed", f"{max(errors):.1e}", "equal", max(errors) < 1e-9)
    ]
    for name, runs in zip(TARGETS, np.swapaxes(tables, 0, 1), strict=True):
        answered, measured = runs[~np.isnan(runs[:, 0])], f"unsupported {runs[:, -2].mean():.0%}"
        if len(answered):
            *covered, _, width = answered.mean(axis=0)
            measured += (
                f"; {len(answered)} answers, covering {', '.join(f'{each:.0%}' for each in covered)}; width {width:.0%}"
            )
        results.append(
            Result(name, measured, "93%", min(covered) >= 0.93)
            if len(answered)
            else Result(name, f"{measured}; no answer")
        )
    return results


def _timed(*command: object) -> tuple[float, float, Any]:
    """Seconds, the most megabytes, and what it printed."""
    started = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout
        printed, usage = process.stdout.read(), os.wait4(process.pid, 0)[2]
    return time.perf_counter() - started, usage.ru_maxrss / 1024, json.loads(printed)


def _write_open_bandit(file: Path, rows: int) -> None:
    rng = np.random.default_rng(0)
    chances, rates = rng.dirichlet(np.full(80, 2)), rng.beta(1, 100, 80)
    items = rng.choice(80, rows, p=chances)
    clicks = (rng.random(rows) < rates[items]).astype(int)
    columns = {
        "item_id": items,
        "position": rng.integers(1, 4, rows),
        "click": clicks,
        "propensity_score": chances[items],
    }
    csv.write_csv(pa.table(columns), file)


def million(obp_python: str | None) -> list[Result]:
    results, seconds, printed = [], {}, {}
    with tempfile.TemporaryDirectory() as scratch:
        simulated_archive(f"{scratch}/one", default_settings(), 20_000, 0)
        [file] = Path(scratch, "one").rglob("*.parquet")
        for rows in 100_000, 1_000_000:
            table, archive = Path(scratch, f"{rows}.csv"), Path(scratch, str(rows))
            _write_open_bandit(table, rows)
            for copy in range(rows // 20_000):
                shutil.copytree(file.parent, archive / "decisions" / "surface=s" / f"day={copy}")
            for kind, log, policy in ("CSV", table, "random"), ("archive", archive, "incoming"):
                seconds[kind, rows], megabytes, printed[kind] = _timed(
                    *RANKVANE, "evaluate", log, "--policy", policy, "--json"
                )
                measured = f"{seconds[kind, rows]:.1f} s, {megabytes:,.0f} MB"
                results.append(Result(f"{kind}, {rows:,} rows", measured, "under 1 GB", megabytes < 1024))
        for kind in "CSV", "archive":
            growth = seconds[kind, 1_000_000] / seconds[kind, 100_000]
            results.append(Result(f"{kind}, ten times the rows", f"{growth:.1f}x", "at most 12x", growth <= 12))
        if obp_python:
            _, megabytes, theirs = _timed(obp_python, Path(__file__).parent / "baselines" / "open_bandit.py", table)
            ours, ratio = printed["CSV"], theirs["seconds"] / seconds["CSV", 1_000_000]
            apart = max(abs(theirs["ipw"] - ours["ips"]["value"]), abs(theirs["snipw"] - ours["snips"]["value"]))
            measured = f"{theirs['seconds']:.1f} s without its imports, {megabytes:,.0f} MB: {ratio:.1f}x"
            measured += f"; values {apart:.0e} apart"
            results.append(Result("Open Bandit Pipeline", measured, "2x", ratio >= 2))
    return results
