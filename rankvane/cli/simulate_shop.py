"""This is the part of `rankvane simulate` that plays a shop's folder."""

from collections.abc import Mapping
from pathlib import Path

from rankvane.cli.printing import print_json, print_table, progress
from rankvane.policies.portfolio import AnyPolicy
from rankvane.simulation.plots import plotting
from rankvane.simulation.queries.play import Score
from rankvane.simulation.shop.play import ShopContender, play_shop
from rankvane.simulation.shop.report import COMMON_FROM, RARE_BELOW, gains, groups
from rankvane.simulation.shop.world import Shop


def simulate_shop(
    shop: Shop, policies: Mapping[str, AnyPolicy], shown: int, seed: int, plot: Path, as_json: bool
) -> None:
    """Play the shop's searches against each policy, and report its gains on new, rare and common queries."""
    with progress("Simulating", len(shop.searches) * len(policies)) as advance:
        scores = {
            name: play_shop(shop, ShopContender(policy, shop, seed, shown), seed, advance)
            for name, policy in policies.items()
        }
    earlier = shop.earlier_searches()
    searches = {name: int(among.sum()) for name, among in groups(earlier).items()}
    title = f"{searches['all']:,} searches of {searches['new']:,} queries"
    if as_json:
        figures = {
            name: {"clicks": float(each.earned.sum()), "gain": gains(each, earlier)} for name, each in scores.items()
        }
        print_json({"searches": searches, "policies": figures})
    else:
        rows = [
            [name, *("-" if gain is None else f"{gain:+.1%}" for gain in gains(score, earlier).values())]
            for name, score in scores.items()
        ]
        print(f"{title}. Gain in expected clicks over the engine's order:")
        print_table(["policy", *searches], [*rows, ["(searches)", *(f"{count:,}" for count in searches.values())]])
        print(f"A new query has no earlier search, a rare one under {RARE_BELOW}, a common one {COMMON_FROM} or more.")
    _save_plot(scores, title, plot)


def _save_plot(scores: Mapping[str, Score], title: str, file: Path) -> None:
    with plotting(file, title, "searches", "clicks gained over the engine's order") as axes:
        for name, score in scores.items():
            axes.plot((score.earned - score.incoming).cumsum(), label=name)
