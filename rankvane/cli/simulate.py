"""`rankvane simulate`"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from rankvane.cli.options import AsJson
from rankvane.errors import CommandError

if TYPE_CHECKING:
    from rankvane.policies.portfolio import AnyPolicy
    from rankvane.simulation.play import Score

_PLAIN_POLICIES = "incoming", "epsilon_greedy", "ucb", "thompson"
_CONTEXT_POLICIES = "incoming", "thompson", "thompson:glm"
_TABLE_POLICIES = "thompson", "epsilon_greedy:glm", "ucb:glm", "thompson:glm"
_AUDIENCES = 3


def simulate(
    data: Annotated[Path | None, typer.Argument(help="A labelled CSV, to play with one candidate a class.")] = None,
    policy: Annotated[
        list[str] | None, typer.Option(help="NAME, NAME:MODEL or a policy's JSON. Repeat it to compare.")
    ] = None,
    segment_by: Annotated[list[str] | None, typer.Option(help="A column, or `audience` in the context world.")] = None,
    searches: Annotated[int | None, typer.Option(min=1, max=10_000_000, show_default="60,000; of a CSV 8,000")] = None,
    world: Annotated[Literal["plain", "context"], typer.Option(help="In `context`, audiences differ.")] = "plain",
    user: Annotated[Literal["position", "cascade"], typer.Option(help="How users read the page.")] = "position",
    ranking: Annotated[Literal["good", "poor"], typer.Option(help="The caller's own order.")] = "good",
    queries: Annotated[int, typer.Option(min=1, max=100_000, help="Distinct queries, by Zipf's law.")] = 500,
    candidates: Annotated[int, typer.Option(min=2, max=1000)] = 20,
    shown: Annotated[int, typer.Option(min=1, max=1000)] = 10,
    label: Annotated[str | None, typer.Option(help="The CSV's label: a name or a number.", show_default="last")] = None,
    drop: Annotated[list[str] | None, typer.Option(help="A column of the CSV to leave out.")] = None,
    header: Annotated[bool | None, typer.Option(help="Whether the CSV has one.", show_default="detected")] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    plot: Annotated[Path, typer.Option(help="Where to save the plot: .png, .svg or .pdf.")] = Path("simulation.png"),
    as_json: AsJson = False,
) -> None:
    """Play simulated users, or a labelled table, against the real deciding and learning code. Needs no server."""
    import numpy as np
    from rich.console import Console
    from rich.progress import Progress

    from rankvane.simulation import classifying, report
    from rankvane.simulation import world as worlds
    from rankvane.simulation.labelled import read_labelled
    from rankvane.simulation.play import play
    from rankvane.simulation.rankers import AUDIENCE, RankvaneRanker
    from rankvane.simulation.users import USERS

    if plot.suffix.lower() not in (".png", ".svg", ".pdf") or not plot.parent.is_dir():
        raise CommandError(f"--plot {plot}: name a .png, .svg or .pdf file in a folder that exists.")
    defaults = _TABLE_POLICIES if data else _CONTEXT_POLICIES if world == "context" else _PLAIN_POLICIES
    policies = {text: _parse_policy(text) for text in policy or defaults}
    fields = list(dict.fromkeys(segment_by or []))

    if data:
        table = read_labelled(data, label, drop or [], header)
        rows = classifying.shuffled_rows(table, searches or 8000, seed)
        rounds, known_fields = len(rows), list(table.contexts[0])
        title = f"{rounds:,} rows, {len(known_fields)} features, {len(table.classes)} classes"

        def run(chosen: "AnyPolicy", advance: Callable[[int], None]) -> "Score":
            return classifying.classify(table, chosen, rows, seed, fields, advance)
    else:
        rng, rounds = np.random.default_rng(seed), searches or 60_000
        attraction = worlds.default_attraction(queries, candidates, rng)
        truth = worlds.ranked_world(attraction, worlds.RANKINGS[ranking], min(shown, candidates), rng)
        truth = worlds.divided_world(truth, _AUDIENCES if world == "context" else 1, rng)
        known_fields = [AUDIENCE] if world == "context" else []
        title = f"{rounds:,} searches, {queries:,} queries, {user} users, a {ranking} ranking, the {world} world"

        def run(chosen: "AnyPolicy", advance: Callable[[int], None]) -> "Score":
            return play(truth, USERS[user], RankvaneRanker(chosen, truth, seed, fields), rounds, seed, advance)

    if unknown := set(fields) - set(known_fields):
        raise CommandError(f"--segment-by {unknown.pop()}: the fields are {', '.join(known_fields) or 'none'}.")
    with Progress(console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task("Simulating", total=rounds * len(policies))
        scores = {text: run(chosen, lambda done: progress.advance(task, done)) for text, chosen in policies.items()}
    if as_json:
        print(json.dumps({"policies": {text: report.figures(score) for text, score in scores.items()}}))
    else:
        Console().print(report.table(scores, title))
    report.save_plot(scores, title, plot)
    Console(stderr=True).print(f"The plot is in {plot}", markup=False, highlight=False)


def _parse_policy(text: str) -> "AnyPolicy":
    import msgspec

    from rankvane.policies.portfolio import AnyPolicy
    from rankvane.policies.registry import POLICY_NAMES

    short = dict(zip(("name", "model"), text.split(":", 1), strict=False))
    try:
        parsed: AnyPolicy = msgspec.json.decode(text if "{" in text else json.dumps(short), type=AnyPolicy)
    except msgspec.DecodeError as error:
        raise CommandError(
            f"--policy {text}: {error}. The policies are {', '.join(POLICY_NAMES)}, portfolio."
        ) from None
    return parsed
