"""`python -m loadtest [NAME ...]` runs the named benchmarks, or all of them."""

import argparse
from collections.abc import Callable, Iterable
from pathlib import Path

from loadtest import (
    capacity,
    context,
    counterfactuals,
    drills,
    everything,
    fitted,
    learning,
    memory,
    ranking,
    raw,
    soak,
    speed,
    verdicts,
)
from loadtest.events import announcements, shifts, tweets
from loadtest.results import Result, show
from loadtest.sharing import shops, spellings, unrelated, zipf
from loadtest.traffic import benchmark as traffic


def main() -> None:
    benchmarks: dict[str, Callable[[int], Iterable[Result]]] = {
        "speed": speed.run,
        "features": speed.with_features,
        "learning": learning.run,
        "traffic": lambda rounds: traffic.run(rounds, arguments.only),
        "fitted": lambda rounds: fitted.run(arguments.data),
        "shops": lambda rounds: shops.run(rounds, arguments.data, arguments.only),
        "spellings": lambda rounds: spellings.run(rounds, arguments.only),
        "zipf": lambda rounds: zipf.run(rounds, arguments.data, arguments.only),
        "unrelated": unrelated.run,
        "context": context.run,
        "mistakes": lambda rounds: context.mistakes(rounds, arguments.data),
        "shifts": shifts.changes,
        "surges": shifts.surges,
        "spreading": shifts.spreading,
        "announcements": announcements.run,
        "tweets": lambda rounds: tweets.run(arguments.data),
        "detector": speed.detector_cost,
        "null": lambda rounds: verdicts.false_winners(arguments.data),
        "power": lambda rounds: verdicts.searches_needed(arguments.data),
        "experiment": speed.experiment_cost,
        "published": lambda rounds: ranking.against_published(rounds, arguments.data),
        "ridge": lambda rounds: ranking.against_pdgd(rounds, arguments.data),
        "late": lambda rounds: ranking.late_feedback(rounds, arguments.data),
        "raw": lambda rounds: raw.run(rounds, arguments.data),
        "release": lambda rounds: speed.against_release(rounds, arguments.data, arguments.checkout),
        "rankers": speed.ranker_cost,
        "coverage": lambda rounds: counterfactuals.coverage(),
        "million": lambda rounds: counterfactuals.million(arguments.obp),
        "archive": speed.archive_cost,
        "everything": lambda rounds: everything.run(arguments.only),
        "drills": lambda rounds: drills.run(arguments.only),
        "dashboard": speed.dashboard_cost,
        "capacity": capacity.run,
        "soak": soak.run,
        "memory": memory.run,
    }
    parser = argparse.ArgumentParser(prog="python -m loadtest")
    parser.add_argument("names", nargs="*", help=", ".join(benchmarks))
    parser.add_argument("--rounds", type=int, default=3, help="how many runs or seeds each figure rests on")
    parser.add_argument("--data", type=Path, help="the folder of data, for the benchmarks that need some")
    parser.add_argument("--obp", help="a Python that has Open Bandit Pipeline, for `million`")
    parser.add_argument("--checkout", type=Path, help="the source of an earlier release, for `release`")
    parser.add_argument("--only", default="", help="run only the drills or cases with this in their name")
    arguments: argparse.Namespace = parser.parse_args()
    if unknown := set(arguments.names) - set(benchmarks):
        parser.error(f"there is no benchmark {unknown.pop()!r}")
    for name in arguments.names or benchmarks:
        show(name, benchmarks[name](arguments.rounds))


if __name__ == "__main__":
    main()
