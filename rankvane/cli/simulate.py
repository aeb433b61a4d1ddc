"""`rankvane simulate`"""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from rankvane.cli.options import AsJson
from rankvane.errors import CommandError

_DEFAULT_POLICIES = "incoming", "epsilon_greedy", "ucb", "thompson"


def simulate(
    policy: Annotated[
        list[str] | None,
        typer.Option(
            help="A policy's name or its JSON. Repeat it to compare.",
            show_default=", ".join(_DEFAULT_POLICIES),
        ),
    ] = None,
    user: Annotated[Literal["position", "cascade"], typer.Option(help="How users read the page.")] = "position",
    ranking: Annotated[Literal["good", "poor"], typer.Option(help="The caller's own order.")] = "good",
    searches: Annotated[int, typer.Option(min=1, max=10_000_000)] = 60_000,
    queries: Annotated[int, typer.Option(min=1, max=100_000, help="Distinct queries, by Zipf's law.")] = 500,
    candidates: Annotated[int, typer.Option(min=2, max=1000)] = 20,
    shown: Annotated[int, typer.Option(min=1, max=1000)] = 10,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    plot: Annotated[Path, typer.Option(help="Where to save the plot: .png, .svg or .pdf.")] = Path("simulation.png"),
    as_json: AsJson = False,
) -> None:
    """Play simulated users against the real deciding and learning code. Needs no server."""
    import msgspec
    import numpy as np
    from rich.console import Console
    from rich.progress import Progress

    from rankvane.contract.settings import Settings
    from rankvane.policies import POLICY_NAMES, AnyPolicy
    from rankvane.simulation import report
    from rankvane.simulation.play import play
    from rankvane.simulation.rankers import RankvaneRanker
    from rankvane.simulation.users import USERS
    from rankvane.simulation.world import RANKINGS, default_attraction, ranked_world

    if plot.suffix.lower() not in (".png", ".svg", ".pdf") or not plot.parent.is_dir():
        raise CommandError(f"--plot {plot}: name a .png, .svg or .pdf file in a folder that exists.")
    policies = {}
    for text in policy or _DEFAULT_POLICIES:
        try:
            spec = text if text.lstrip().startswith("{") else json.dumps({"name": text})
            policies[text] = msgspec.json.decode(spec, type=AnyPolicy)
        except msgspec.DecodeError as error:
            raise CommandError(f"--policy {text}: {error}. The policies are {', '.join(POLICY_NAMES)}.") from None

    rng = np.random.default_rng(seed)
    world = ranked_world(default_attraction(queries, candidates, rng), RANKINGS[ranking], min(shown, candidates), rng)
    scores = {}
    with Progress(console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task("Simulating", total=searches * len(policies))
        for label, chosen in policies.items():
            ranker = RankvaneRanker(Settings(chosen, holdout=0), candidates, world.shown, seed)
            scores[label] = play(world, USERS[user], ranker, searches, seed, lambda done: progress.advance(task, done))

    title = f"{searches:,} searches, {queries:,} queries, {user} users, a {ranking} incoming ranking"
    if as_json:
        print(json.dumps({"policies": {label: report.figures(score) for label, score in scores.items()}}))
    else:
        Console().print(report.table(scores, title))
    report.save_plot(scores, title, plot)
    Console(stderr=True).print(f"The plot is in {plot}", markup=False, highlight=False)
