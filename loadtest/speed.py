"""/select against the baselines: throughput, and latency on one connection and at a fixed rate."""

import json
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from loadtest.load import Load, featured_searches, offer, ranker_searches, shop_searches, zipf_searches
from loadtest.results import Result
from loadtest.rivals import decoding_only, textbook_view, vowpal_wabbit, vowpal_wabbit_asgi
from loadtest.servers import ROOT, Server
from rankvane.simulation.shop.files import is_shop

WINDOW_S = 5
SECONDS = 6 * WINDOW_S
RANKVANE, TEXTBOOK = "Rankvane", "textbook view"
VOWPAL, VOWPAL_ASGI = "Vowpal Wabbit, same worker", "Vowpal Wabbit, gunicorn's ASGI worker"

Starter = Callable[[], AbstractContextManager[str]]


@contextmanager
def watched_rankvane(
    statuses: list[Any],
    experiment: object = None,
    archive: bool = True,
    browsed: bool = False,
    checkout: Path = ROOT,
    **settings: object,
) -> Iterator[str]:
    """Adds the server's status to `statuses` once a window. If `browsed`, the slowest page is asked for nonstop."""
    done = threading.Event()
    environment = {"PYTHONPATH": str(checkout.resolve()), "PYTHONSAFEPATH": "1"}
    with Server(*(() if archive else ("--archive", "off")), environment=environment) as server:
        server.configure("default", click_window_s=WINDOW_S, **settings)
        if experiment:
            server.api("PUT", "experiments/timed", json=experiment).raise_for_status()

        def watch() -> None:
            while not done.wait(WINDOW_S - 0.1):
                statuses.append(server.read("status"))

        def browse() -> None:
            while browsed and not done.is_set():
                server.read("queries/top")

        threads = [threading.Thread(target=each) for each in (watch, browse)]
        for thread in threads:
            thread.start()
        try:
            yield server.url
        finally:
            done.set()
            for thread in threads:
                thread.join()


def alternate(starters: dict[str, Starter], rounds: int, bodies: list[bytes], **load: Any) -> dict[str, list[Load]]:
    """Servers take turns, each alone on the machine and freshly started."""
    loads = defaultdict(list)
    for _ in range(rounds):
        for name, start in starters.items():
            with start() as url:
                if "rate" in load:
                    # A tail is set by rare work, and a new server's first fits come far oftener than later ones.
                    offer(url, bodies, WINDOW_S)
                    time.sleep(WINDOW_S + 2)
                loads[name].append(offer(url, bodies, SECONDS, **load))
    return loads


def rates(loads: dict[str, list[Load]]) -> tuple[dict[str, float], list[Result]]:
    medians = {name: median(load.rate for load in runs) for name, runs in loads.items()}
    runs = {name: ", ".join(f"{load.rate:,.0f}" for load in each) for name, each in loads.items()}
    return medians, [Result(f"searches a second: {name}", f"{medians[name]:,.0f} ({runs[name]})") for name in loads]


def ratio_result(name: str, ratio: float, least: float) -> Result:
    return Result(name, f"{ratio:.2f}x", f"at least {least}x", ratio >= least)


def keeping_up(statuses: list[Any], loads: list[Load]) -> list[Result]:
    lag_s, most_open = (max(status[field] for status in statuses) for field in ("lag_s", "open"))
    windows_open = most_open / (max(load.rate for load in loads) * WINDOW_S)
    failed = sum(load.degraded + load.refused + load.broken for load in loads)
    return [
        Result("highest learner lag", f"{lag_s:.1f} s", "flat: under a window", lag_s < WINDOW_S),
        Result("most open decisions", f"{windows_open:.2f} windows of traffic", "flat: under 2", windows_open < 2),
        Result("most waiting for the archive", f"{max(status['unarchived'] for status in statuses):,}"),
        Result("degraded, refused or broken", f"{failed:,} of {sum(load.searches for load in loads):,}"),
    ]


def run(rounds: int) -> list[Result]:
    bodies = zipf_searches()
    statuses: list[Any] = []
    both: dict[str, Starter] = {RANKVANE: lambda: watched_rankvane(statuses), TEXTBOOK: textbook_view}
    others = {VOWPAL: vowpal_wabbit, VOWPAL_ASGI: vowpal_wabbit_asgi, "decoding only": decoding_only}
    closed = alternate(both | others, rounds, bodies)
    rate, results = rates(closed)
    for name, target in (TEXTBOOK, 9), (VOWPAL, 2), (VOWPAL_ASGI, 2):
        results.append(ratio_result(f"against {name}", rate[RANKVANE] / rate[name], target))
    results += keeping_up(statuses, closed[RANKVANE])

    half = median((load.searches + load.clicks) / load.seconds for load in closed[TEXTBOOK]) / 2
    for what, field, load in (
        ("median on one connection", "search_median_ms", {"connections": 1}),
        (f"p99 at {half:,.0f} requests a second", "p99_ms", {"rate": half}),
    ):
        ours, theirs = (
            median(getattr(each, field) for each in runs) for runs in alternate(both, rounds, bodies, **load).values()
        )
        measured = f"{ours:.3f} ms against {theirs:.3f} ms: {ours / theirs:.2f}x"
        results.append(Result(what, measured, "at most 0.5x the textbook view", ours <= theirs / 2))
    return results


def compare(
    baseline: tuple[str, Starter],
    variants: Mapping[str, dict[str, Any]],
    least: float,
    rounds: int,
    bodies: list[bytes],
) -> list[Result]:
    """`variants` have the arguments of `watched_rankvane`. Each must reach `least` times the baseline's rate."""
    statuses: list[Any] = []
    starters: dict[str, Starter] = {
        name: partial(watched_rankvane, statuses, **each) for name, each in variants.items()
    }
    loads = alternate(dict([baseline]) | starters, rounds, bodies)
    rate, results = rates(loads)
    results += [
        ratio_result(f"{name} against {baseline[0]}", rate[name] / rate[baseline[0]], least) for name in variants
    ]
    return results + keeping_up(statuses, [load for name in variants for load in loads[name]])


def against_release(rounds: int, data: Path | None, checkout: Path | None) -> list[Result]:
    """Time /select beside an earlier release, on a shop's searches."""
    if not (data and checkout and is_shop(data) and (checkout / "rankvane").is_dir()):
        return [Result("skipped", "pass --data with a shop's folder, and --checkout with the release's source")]
    earlier = "the earlier release", partial(watched_rankvane, [], checkout=checkout)
    return compare(earlier, {RANKVANE: {}}, 0.8, rounds, shop_searches(data))


def with_features(rounds: int) -> list[Result]:
    glm = {"policy": {"name": "thompson", "model": "glm"}}
    return compare((VOWPAL, vowpal_wabbit), {RANKVANE: glm}, 2, rounds, featured_searches())


def detector_cost(rounds: int) -> list[Result]:
    """With buckets of a second, the detector closes sixty times as many as by default, and is past its warm-up."""
    off = partial(watched_rankvane, [], events={"mode": "off"})
    return compare(
        ("off", off), {"default": {}, "1 s buckets": {"events": {"bucket_s": 1}}}, 0.9, rounds, zipf_searches()
    )


def experiment_cost(rounds: int) -> list[Result]:
    """Every server gets the same requests, each with a ranking of its own."""
    plain = zipf_searches()
    ranked = {body: json.loads(body) for body in set(plain)}
    for body, request in ranked.items():
        ids = request["candidates"]
        ranked[body] = json.dumps(request | {"rankings": {"new": ids[1::2] + ids[::2]}}, separators=(",", ":")).encode()
    own = {"old": {"name": "incoming"}, "new": {"name": "supplied", "ranking": "new"}}
    experiments = {method: {"method": method, "arms": own} for method in ("ab", "team_draft", "probabilistic")}
    experiments["ab, learning arms"] = {"method": "ab", "arms": {name: {"name": name} for name in ("thompson", "ucb")}}
    variants = {name: {"experiment": each} for name, each in experiments.items()}
    return compare(("none", partial(watched_rankvane, [])), variants, 0.7, rounds, [ranked[body] for body in plain])


def ranker_cost(rounds: int) -> list[Result]:
    variants = {name: {"policy": {"name": name}} for name in ("ridge", "pdgd", "dbgd")}
    return compare(("decoding only", decoding_only), variants, 0.5, rounds, ranker_searches())


def archive_cost(rounds: int) -> list[Result]:
    return compare(("off", partial(watched_rankvane, [], archive=False)), {"on": {}}, 0.9, rounds, zipf_searches())


def dashboard_cost(rounds: int) -> list[Result]:
    alone = partial(watched_rankvane, [])
    return compare(("left alone", alone), {"browsed": {"browsed": True}}, 0.9, rounds, zipf_searches())
