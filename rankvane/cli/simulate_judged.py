"""This is the part of `rankvane simulate` that plays LETOR files."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from rankvane.cli.printing import print_json, print_table, progress
from rankvane.errors import CommandError
from rankvane.policies.portfolio import AnyPolicy
from rankvane.policies.rankers.base import Ranker
from rankvane.simulation.letor import report as judged_report
from rankvane.simulation.letor.files import Judged, read_letor
from rankvane.simulation.letor.play import LetorProtocol, joined, learn_to_rank


def simulate_judged(
    data: Path,
    test: Path | None,
    policies: Mapping[str, AnyPolicy],
    protocol: LetorProtocol,
    seed: int,
    plot: Path,
    as_json: bool,
) -> None:
    """Train each ranker on simulated clicks, and report how well it ranks the test queries."""
    rankers = {}
    for name, policy in policies.items():
        if not isinstance(policy, Ranker):
            raise CommandError(f"--policy {name}: judged queries take linear, dbgd, mgd, cps, pdgd or ridge.")
        # A file has no caller's order to start from.
        rankers[name] = replace(policy, weights=policy.weights or {})
    training, held = _split(data, test, seed)
    if not any(query.grades.any() for query in held.queries):
        raise CommandError(f"No test query of {test or data} has a document with a grade above 0.")
    with progress("Simulating", protocol.impressions * len(rankers)) as advance:
        curves = {name: learn_to_rank(each, training, held, protocol, seed, advance) for name, each in rankers.items()}
    title = (
        f"{len(training.queries):,} training queries, {len(held.queries):,} test queries, {len(held.names)} features"
    )
    if as_json:
        print_json({"policies": {name: judged_report.figures(each) for name, each in curves.items()}})
    else:
        print(title)
        rows = [(name, f"{each.offline[-1]:.3f}", f"{each.online:,.0f}") for name, each in curves.items()]
        print_table(("policy", "offline NDCG@10", "online score"), rows)
    judged_report.save_plot(curves, title, plot)


def _split(data: Path, test: Path | None, seed: int) -> tuple[Judged, Judged]:
    files = sorted(file for file in data.iterdir() if file.is_file()) if data.is_dir() else [data]
    by_name = {file.name.partition(".")[0].casefold(): file for file in files}
    fold = [f"s{number}" for number in range(1, 6)]
    if by_name.keys() >= {"train", "test"}:
        files, test = [by_name["train"]], test or by_name["test"]
    elif by_name.keys() >= set(fold):
        files, test = [by_name[name] for name in fold[:3]], test or by_name["s5"]
    elif data.is_dir():
        raise CommandError(
            f"{data} has neither `train` and `test` files nor S1 to S5, nor a shop's queries.jsonl and searches.jsonl. "
            "Name a file or a folder in it."
        )
    if test:
        *parts, held = read_letor([*files, test])
        return joined(parts), held
    [(names, queries)] = read_letor(files)
    if len(queries) < 2:
        raise CommandError(f"{data} has one query, so none is left to test on. Pass --test FILE.")
    shuffled, cut = [queries[at] for at in np.random.default_rng(seed).permutation(len(queries))], -(-len(queries) // 5)
    return Judged(names, shuffled[cut:]), Judged(names, shuffled[:cut])
