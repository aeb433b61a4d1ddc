"""Rankers that learn online, over the five folds of LETOR data sets, against the published figures and PDGD."""

from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np

from loadtest.results import Result
from rankvane.policies.rankers.base import Ranker
from rankvane.policies.rankers.cps import Cps
from rankvane.policies.rankers.dbgd import Dbgd
from rankvane.policies.rankers.mgd import Mgd
from rankvane.policies.rankers.pdgd import Pdgd
from rankvane.policies.rankers.ridge import Ridge
from rankvane.simulation.letor.files import Judged, read_letor
from rankvane.simulation.letor.play import GRADED_USERS, Curves, LetorProtocol, joined, learn_to_rank

# `ridge` was tuned on lower seeds, but on these data sets.
FIRST_SEED = 100_000
RANKERS = {
    "dbgd": Dbgd({}),
    "dbgd, probabilistic": Dbgd({}, interleaving="probabilistic"),
    "mgd": Mgd({}),
    "cps": Cps({}),
    "pdgd": Pdgd({}),
    "ridge": Ridge({}),
}
# Offline and online on MQ2008 for each user, from Oosterhuis and de Rijke 2018.
PUBLISHED = {"dbgd": [(0.683, 844), (0.670, 817), (0.631, 757)], "pdgd": [(0.699, 960), (0.695, 903), (0.690, 908)]}
_SKIPPED = [Result("skipped", "pass --data with the folder that has mq2008 and ohsumed")]


@cache
def _parts(folder: Path) -> list[Judged]:
    return read_letor(sorted(folder.glob("S*")))


def _one_run(folder: Path, ranker: Ranker, protocol: LetorProtocol, seed: int) -> Curves:
    parts = _parts(folder)[seed % 5 :] + _parts(folder)[: seed % 5]
    return learn_to_rank(ranker, joined(parts[:3]), parts[4], protocol, seed)


def mean_curves(pool: ProcessPoolExecutor, folder: Path, name: str, protocol: LetorProtocol, seeds: range) -> Curves:
    runs = list(pool.map(partial(_one_run, folder, RANKERS[name], protocol), seeds))
    return Curves(runs[0].checks, np.mean([r.offline for r in runs], axis=0), np.mean([r.shown for r in runs], axis=0))


def impressions_to(curves: Curves, level: float) -> float:
    reached = curves.checks[curves.offline >= level]
    return float(reached[0]) if len(reached) else np.inf


def against_published(rounds: int, data: Path | None) -> list[Result]:
    if not (data and (data / "mq2008").is_dir()):
        return _SKIPPED
    results, seeds = [], range(FIRST_SEED, FIRST_SEED + 5 * rounds)
    with ProcessPoolExecutor() as pool:
        for name, (at, user) in product(RANKERS, enumerate(GRADED_USERS)):
            ours = mean_curves(pool, data / "mq2008", name, LetorProtocol(GRADED_USERS[user]), seeds)
            result = Result(f"{name}, {user}", f"{ours.offline[-1]:.3f}, {ours.online:.0f}")
            if published := PUBLISHED.get(name.partition(",")[0]):
                offline, online = published[at]
                met = abs(ours.offline[-1] - offline) <= 0.015 and abs(ours.online / online - 1) <= 0.03
                result = result._replace(target=f"{offline:.3f}, {online}", met=met)
            results.append(result)
    return results


def against_pdgd(rounds: int, data: Path | None) -> list[Result]:
    if not (data and (data / "mq2008").is_dir()):
        return _SKIPPED
    results, seeds = [], range(FIRST_SEED, FIRST_SEED + 5 * rounds)
    with ProcessPoolExecutor() as pool:
        for name, user in product(("mq2008", "ohsumed"), GRADED_USERS):
            pdgd, ridge = (
                mean_curves(pool, data / name, each, LetorProtocol(GRADED_USERS[user]), seeds)
                for each in ("pdgd", "ridge")
            )
            level = pdgd.offline[-1] - 0.005
            ours, theirs = impressions_to(ridge, level), impressions_to(pdgd, level)
            speed = f"{ours:,.0f} against {theirs:,.0f}; ends at {ridge.offline[-1]:.3f} against {pdgd.offline[-1]:.3f}"
            results += [
                Result(f"{name}, {user}: impressions to {level:.3f}", speed, "half", ours <= theirs / 2),
                Result(
                    "  online", f"{ridge.online:.0f} against {pdgd.online:.0f}", "higher", ridge.online > pdgd.online
                ),
            ]
    return results


def late_feedback(rounds: int, data: Path | None) -> list[Result]:
    """For navigational users. The last rows are for raw features, which the server must scale by itself."""
    if not (data and (data / "mq2008").is_dir()):
        return _SKIPPED
    results, seeds = [], range(FIRST_SEED, FIRST_SEED + 5 * rounds)
    usual = LetorProtocol(GRADED_USERS["navigational"])
    late = [("mq2008", name, usual._replace(delay=500)) for name in ("dbgd", "mgd", "cps", "pdgd", "ridge")]
    with ProcessPoolExecutor() as pool:
        for folder, name, changed in late + [
            ("ohsumed", name, usual._replace(scaled=False)) for name in ("pdgd", "ridge")
        ]:
            before, after = (
                mean_curves(pool, data / folder, name, each, seeds).offline[-1] for each in (usual, changed)
            )
            result = Result(
                f"{folder}, {name}, {'500 late' if changed.delay else 'raw'}", f"{after:.3f} against {before:.3f}"
            )
            results.append(
                result._replace(target="within 0.01", met=after >= before - 0.01) if changed.delay else result
            )
    return results
