"""`rankvane experiment`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal
from urllib.parse import quote

import typer

from rankvane.cli.options import (
    AsJson,
    ClientOptions,
    Commands,
    DayFirst,
    SurfaceName,
    parse_policy,
    split_named_policy,
)
from rankvane.cli.printing import describe_interval, escaped, print_json, print_table, progress
from rankvane.errors import CommandError

if TYPE_CHECKING:
    from rankvane.contract.experiments import Effect, ExperimentReport

app = Commands(no_args_is_help=True, help="Compare policies by A/B test or by interleaving.")

Share = Annotated[float, typer.Option(min=0, max=1, help="The share of users outside the holdout that takes part.")]


@app.command()
def start(
    name: str,
    arm: Annotated[
        list[str], typer.Option(help="NAME=POLICY, such as old=incoming or new=supplied:v2. The first is the control.")
    ],
    method: Annotated[
        Literal["ab", "team_draft", "probabilistic"] | None,
        typer.Option(show_default="ab if an arm learns or the metric is not the click, otherwise team_draft"),
    ] = None,
    metric: Annotated[str, typer.Option(help="What decides the winner, such as purchase:value.")] = "click",
    traffic: Share = 1.0,
    guardrail: Annotated[float | None, typer.Option(help="Stop an arm that surely loses more than this share.")] = None,
    surface: SurfaceName = "default",
    *,
    options: ClientOptions,
) -> None:
    """Start an experiment on a surface."""
    pairs = [split_named_policy(text, text) for text in arm]
    arms = {label: parse_policy(policy, "--arm") for label, policy in pairs}
    if len(arms) < max(len(pairs), 2):
        raise CommandError("Pass --arm NAME=POLICY at least twice, each with a name of its own.")
    method = method or ("ab" if metric != "click" or any(each.learns for each in arms.values()) else "team_draft")
    settings = {"surface": surface, "method": method, "metric": metric, "traffic": traffic, "guardrail": guardrail}
    _show(_call(options, "PUT", name, body=settings | {"arms": arms}), options.as_json)


@app.command("list")
def list_experiments(options: ClientOptions) -> None:
    """List all experiments, newest first."""
    from rankvane.contract.experiments import ExperimentList

    answer = options.connect().call("GET", "/api/experiments", ExperimentList)
    rows = [
        (each.name, each.config.surface, each.config.method, each.status, f"{each.users:,}", each.winner or "")
        for each in answer.experiments
    ]
    headings = "name", "surface", "method", "status", "users", "winner"
    print_json(answer) if options.as_json else print_table(headings, rows, "No experiments")


@app.command()
def show(name: str, options: ClientOptions) -> None:
    """Show an experiment's results. Look as often as you like."""
    _show(_call(options, "GET", name), options.as_json)


@app.command()
def ramp(
    name: str,
    traffic: Annotated[float, typer.Argument(min=0, max=1, help="The new share of users.")],
    options: ClientOptions,
) -> None:
    """Change an experiment's share of traffic. Nobody moves between arms."""
    settings = _call(options, "GET", name).config
    settings.traffic = traffic
    _show(_call(options, "PUT", name, body=settings), options.as_json)


@app.command()
def stop(name: str, options: ClientOptions) -> None:
    """Give all users the surface's policy again. The results stay."""
    _show(_call(options, "POST", name, "/stop"), options.as_json)


@app.command()
def promote(
    name: str, arm: Annotated[str | None, typer.Option(show_default="the winner")] = None, *, options: ClientOptions
) -> None:
    """Stop an experiment, and make its winner the surface's policy."""
    _show(_call(options, "POST", name, "/promote", {"arm": arm}), options.as_json)


@app.command()
def plan(
    log: Annotated[Path | None, typer.Argument(help="Past searches, one a row: `user`, `clicks`, `timestamp`.")] = None,
    lift: Annotated[float, typer.Option(min=0.001, max=1, help="The gain in clicks that you want to find.")] = 0.02,
    change: Annotated[float, typer.Option(min=0, max=1, help="How unlike the two rankers are otherwise.")] = 0.3,
    searches_a_day: Annotated[float | None, typer.Option(min=1, show_default="the log's, or 100,000")] = None,
    clicks_a_search: Annotated[float | None, typer.Option(min=0.001, max=3, show_default="the log's, or 0.3")] = None,
    day_first: DayFirst = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    as_json: AsJson = False,
) -> None:
    """Estimate the searches and days that each method needs for a verdict in four runs of five. Needs no server."""
    import numpy as np

    from rankvane.simulation.planning import plan as planning
    from rankvane.simulation.planning.crowd import LoggedCrowd, read_crowd, simulated_crowd
    from rankvane.simulation.users import PositionBased

    rng = np.random.default_rng(seed)
    past = read_crowd(log, day_first, rng) if log else LoggedCrowd(simulated_crowd(rng), 0.3, 100_000)
    daily, clicks = searches_a_day or past.searches_a_day, clicks_a_search or past.clicks_a_search
    if not daily:
        raise CommandError(f"{log} has no `timestamp` column. Pass --searches-a-day.")
    with progress("Simulating", len(planning.METHODS) * planning.PILOT_SEARCHES) as advance:
        plans = planning.plan(past.crowd, clicks, daily, lift, change, PositionBased(), rng, advance)
    if as_json:
        return print_json({"lift": lift, "searches_a_day": daily, "clicks_a_search": clicks, "methods": plans})
    print(f"To find a gain of {lift:.1%}, at {daily:,.0f} searches a day and {clicks:.2g} clicks a search:\n")
    rows = [
        (method, f"{each.searches:,}", f"{each.days:,g}") if each.searches else (method, "too many to estimate", "")
        for method, each in plans.items()
    ]
    print_table(("method", "searches", "days"), rows)
    print("\nInterleave to learn which of two rankers users prefer. Use ab for the size of the gain, for revenue,")
    print("and for policies that learn. Whatever the numbers say, a week covers every kind of day.")


def _call(options: ClientOptions, method: str, name: str, action: str = "", body: object = None) -> "ExperimentReport":
    from rankvane.contract.experiments import ExperimentReport

    return options.connect().call(method, f"/api/experiments/{quote(name, safe='')}{action}", ExperimentReport, body)


def _describe(measure: str, effect: "Effect") -> str:
    if effect.lift and effect.lift.low is not None:
        return describe_interval(effect.lift)
    if effect.preference and not measure.endswith(":value"):
        return describe_interval(effect.preference)
    return describe_interval(effect.difference or effect.preference, "+.3g", " a search")


def _show(report: "ExperimentReport", as_json: bool) -> None:
    if as_json:
        return print_json(report)
    config, ab = report.config, report.config.method == "ab"
    print(f"{report.name}: {report.status}, {config.method} on {config.surface}, {config.traffic:.0%} of traffic")
    print(f"{report.users:,} users, {report.impressions:,} searches")
    for count, cause in (report.missing_ranking, "they lacked a ranking"), (report.turned_away, "Redis had no room"):
        if count:
            print(f"{count:,} more searches were left out, because {cause}")
    control = next(iter(report.arms))
    rows = [
        (
            measure,
            name + " (stopped)" * arm.stopped,
            *([f"{arm.users:,}", f"{effect.rate:.4g}"] if ab else []),
            _describe(measure, effect) if name != control else "",
        )
        for measure in report.arms[control].measures
        for name, arm in report.arms.items()
        if (effect := arm.measures[measure]) and (ab or name != control)
    ]
    print()
    print_table(("measure", "arm", *(["users", "per search", "lift (95%)"] if ab else ["preference (95%)"])), rows)
    print(f"\n{escaped(report.verdict)}")
    if report.needed and report.needed.days is not None:
        print(f"At the present pace that is {report.needed.days:,g} days.")
    if report.promoted:
        print(f"{escaped(report.promoted)} was made the policy of {config.surface}.")
