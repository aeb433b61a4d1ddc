"""The `rankvane simulate` command compares policies without a server."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from rankvane.cli.log_options import LogSurface
from rankvane.cli.options import AsJson, Plot, check_plot, parse_policy
from rankvane.cli.printing import print_json, progress
from rankvane.errors import CommandError

_POLICIES = {
    "plain": ("incoming", "epsilon_greedy", "ucb", "thompson"),
    "context": ("incoming", "thompson", "thompson:glm"),
    "shifting": ("thompson",),
    "logged": ("incoming", "thompson"),
    "shop": ("thompson",),
    "judged": ("dbgd", "mgd", "pdgd", "ridge"),
    "table": ("thompson", "epsilon_greedy:glm", "ucb:glm", "thompson:glm"),
}
_MODES = "off", "signal", "classifier", "oracle"


def simulate(
    source: Annotated[
        str | None,
        typer.Argument(metavar="DATA", help="A click log, a shop's folder, a labelled CSV, or a LETOR file or folder."),
    ] = None,
    policy: Annotated[
        list[str] | None, typer.Option(help="NAME, NAME:MODEL or a policy's JSON. Repeat it to compare.")
    ] = None,
    segment_by: Annotated[list[str] | None, typer.Option(help="A column, or `audience` in the context world.")] = None,
    searches: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=10_000_000,
            show_default="60,000; shifting 200,000; CSV 8,000; LETOR 10,000; a log's or a shop's own",
        ),
    ] = None,
    world: Annotated[
        Literal["plain", "context", "shifting"],
        typer.Option(help="In `context`, audiences differ. In `shifting`, queries change their meaning."),
    ] = "plain",
    events: Annotated[list[str] | None, typer.Option(help="A mode of the detector.", show_default="all four")] = None,
    click_rate: Annotated[
        float | None, typer.Option(min=0.001, max=0.9, help="Of a query's best result.", show_default="0.3")
    ] = None,
    user: Annotated[
        Literal["position", "cascade", "perfect", "navigational", "informational"] | None,
        typer.Option(help="The last three are for LETOR.", show_default="position; LETOR navigational"),
    ] = None,
    ranking: Annotated[Literal["good", "poor"], typer.Option(help="The caller's own order.")] = "good",
    queries: Annotated[int | None, typer.Option(min=1, max=100_000, show_default="500; shifting 30")] = None,
    candidates: Annotated[int, typer.Option(min=2, max=1000)] = 20,
    shown: Annotated[int, typer.Option(min=1, max=1000)] = 10,
    label: Annotated[str | None, typer.Option(help="The CSV's label: a name or a number.", show_default="last")] = None,
    drop: Annotated[list[str] | None, typer.Option(help="A column of the CSV to leave out.")] = None,
    header: Annotated[bool | None, typer.Option(help="Whether the CSV has one.", show_default="detected")] = None,
    test: Annotated[Path | None, typer.Option(help="LETOR test queries.", show_default="a fifth is held back")] = None,
    delay: Annotated[int, typer.Option(min=0, help="For LETOR: how many impressions late feedback is.")] = 0,
    stop_after_click: Annotated[bool, typer.Option(help="For LETOR: users stop only after a click.")] = False,
    raw: Annotated[bool, typer.Option(help="For LETOR: do not scale features within each query.")] = False,
    scores: Annotated[bool, typer.Option(help="For a shop: send its engine's scores as the feature `score`.")] = False,
    surface: LogSurface = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    plot: Plot = Path("simulation.png"),
    as_json: AsJson = False,
) -> None:
    """Play simulated users, a click log, a shop, a table or judged queries against the policies. Needs no server."""
    from rich.console import Console

    from rankvane.cli.simulate_judged import simulate_judged
    from rankvane.cli.simulate_logged import is_click_log, read_pages
    from rankvane.cli.simulate_shop import simulate_shop
    from rankvane.simulation.labelled.table import read_labelled
    from rankvane.simulation.letor.files import is_letor
    from rankvane.simulation.letor.play import GRADED_USERS, LetorProtocol
    from rankvane.simulation.queries import report, scenarios
    from rankvane.simulation.shop.files import is_shop, read_shop
    from rankvane.simulation.users import USERS

    check_plot(plot)
    data, log = Path(source) if source else None, source if source and is_click_log(source) else None
    kind = (
        world if not data else "logged" if log else "shop" if is_shop(data) else "judged" if is_letor(data) else "table"
    )
    recorded = {"logged": "A click log", "shop": "A shop"}.get(kind)
    if recorded and (user or queries or world != "plain" or ranking != "good"):
        raise CommandError(f"{recorded} brings its own users and order. Drop --user, --queries, --world and --ranking.")
    if recorded and (label or drop or header is not None):
        raise CommandError("--label, --drop and --header belong to a labelled CSV.")
    if surface and not log:
        raise CommandError("--surface belongs to an archive.")
    if scores and kind != "shop":
        raise CommandError("--scores belongs to a shop's folder, which has queries.jsonl and searches.jsonl.")
    policies = {text: parse_policy(text, "--policy") for text in policy or _POLICIES[kind]}
    users = GRADED_USERS if kind == "judged" else USERS
    reader = user or ("navigational" if kind == "judged" else "position")
    if reader not in users:
        raise CommandError(f"--user {reader}: here it is one of {', '.join(users)}.")
    if data and kind == "judged":
        protocol = LetorProtocol(GRADED_USERS[reader], searches or 10_000, delay, stop_after_click, not raw)
        return simulate_judged(data, test, policies, protocol, seed, plot, as_json)
    if test or delay or stop_after_click or raw:
        raise CommandError("--test, --delay, --stop-after-click and --raw belong to LETOR files.")
    fields, shifting = list(dict.fromkeys(segment_by or [])), world == "shifting" and not data
    if (events or click_rate) and not shifting:
        raise CommandError("--events and --click-rate belong to --world shifting.")
    if unknown := set(events or ()) - set(_MODES):
        raise CommandError(f"--events {unknown.pop()}: the modes are {', '.join(_MODES)}.")
    if data and kind == "shop":
        if fields:
            raise CommandError("A shop's searches have no context. Drop --segment-by.")
        shop = read_shop(data, scores)
        return simulate_shop(shop._replace(searches=shop.searches[:searches]), policies, shown, seed, plot, as_json)
    size = (searches or 200_000, queries or 30) if shifting else (searches or 60_000, queries or 500)
    traffic = scenarios.Traffic(*size, candidates, shown, ranking, reader, seed)
    if log:
        pages = read_pages(log, candidates, surface)
        scenario = scenarios.fitted_scenario(pages, policies, searches or len(pages.queries), shown, seed)
    elif data:
        table = read_labelled(data, label, drop or [], header)
        scenario = scenarios.table_scenario(table, policies, searches or 8000, fields, seed)
    elif shifting:
        scenario = scenarios.shifting_scenario(traffic, policies, events or _MODES, click_rate or 0.3)
    else:
        scenario = scenarios.steady_scenario(traffic, policies, fields, world == "context")
    if unknown := set(fields) - set(scenario.fields):
        raise CommandError(f"--segment-by {unknown.pop()}: the fields are {', '.join(scenario.fields) or 'none'}.")

    with progress("Simulating", scenario.steps * len(scenario.contenders)) as advance:
        played = {name: run(advance) for name, run in scenario.contenders.items()}
    if as_json:
        print_json({"policies": {name: report.figures(score) for name, score in played.items()}})
    else:
        Console().print(report.table(played, scenario.title))
    report.save_plot(played, scenario.title, plot)
