"""`rankvane events`"""

from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlencode

import typer

from rankvane.cli.options import AsJson, ClientOptions, Commands, DayFirst, SurfaceName, check_plot
from rankvane.cli.printing import print_json, print_table, progress
from rankvane.errors import CommandError

app = Commands(no_args_is_help=True, help="Queries that changed their meaning.")


@app.command()
def scan(
    file: Annotated[Path, typer.Argument(help="Rows of `timestamp,value`, each a count for one bucket of time.")],
    value: Annotated[str | None, typer.Option(help="The column of counts, if there are several.")] = None,
    day_first: DayFirst = None,
    plot: Annotated[
        Path | None, typer.Option(help="A .png, .svg or .pdf.", show_default="alarms.png, unless --json")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Run the live volume detector over a file. Needs no server."""
    from rankvane.simulation.shifting import scanning
    from rankvane.tabular.series import read_series

    if plot := plot or (None if as_json else Path("alarms.png")):
        check_plot(plot)
    series = read_series(file, value, day_first)
    with progress("Scanning", len(series.times)) as advance:
        alarms = scanning.scan(series, advance)
    if as_json:
        print_json({"alarms": alarms})
    else:
        rows = [(f"{each.time:%Y-%m-%d %H:%M:%S}", f"{each.value:,.10g}", f"{each.score:.2f}") for each in alarms]
        print_table(("time", "value", "score"), rows, "No alarm")
    if plot:
        scanning.save_plot(series, alarms, f"{file.name}: {len(alarms)} alarms in {len(series.times):,} rows", plot)


@app.command("list")
def list_events(
    surface: SurfaceName = "default",
    review: Annotated[bool, typer.Option("--review", help="The alarms whose label would teach most.")] = False,
    *,
    options: ClientOptions,
) -> None:
    """Show the restarts, newest first. A feature sounds the alarm at 1."""
    from rankvane.contract.events import EventList, ReviewList

    remote, query = options.connect(), urlencode({"surface": surface})
    answer = (
        remote.call("GET", f"/api/events/review?{query}", ReviewList)
        if review
        else remote.call("GET", f"/api/events?{query}", EventList)
    )
    if options.as_json:
        return print_json(answer)
    rows = [
        (
            str(each.id),
            f"{each.time.astimezone():%m-%d %H:%M}",
            each.query + (f" (arm {each.arm})" if each.arm else ""),
            ", ".join(f"{name} {score:.1f}" for name, score in each.features.items() if score >= 0.5) or each.cause,
            each.state + ", returned" * each.returned,
            each.label or "",
        )
        for each in answer.events
    ]
    print_table(("id", "time", "query", "why", "state", "label"), rows, "Nothing to review" if review else "No events")


@app.command()
def label(
    id: Annotated[int, typer.Argument(min=1)],
    label: Annotated[Literal["real", "false"], typer.Argument()],
    surface: SurfaceName = "default",
    *,
    options: ClientOptions,
) -> None:
    """Teach the classifier that an alarm was real or false. `false` also gives the old counts back."""
    from rankvane.contract.events import LabelRequest, OrderAnswer

    answer = options.connect().call("PUT", f"/api/events/{id}/label", OrderAnswer, LabelRequest(label, surface))
    print_json(answer) if options.as_json else print(f"Event {id} is labelled {label}.")


@app.command()
def announce(query: str, surface: SurfaceName = "default", *, options: ClientOptions) -> None:
    """Say that a query's meaning has just changed, which restarts it."""
    from rankvane.contract.events import EventRequest, OrderAnswer

    answer = options.connect().call("POST", "/api/events", OrderAnswer, EventRequest(query, surface))
    if answer.reason:
        raise CommandError(f"Nothing was restarted: {answer.reason}.")
    print_json(answer) if options.as_json else print("Announced. `rankvane events list` shows what comes of it.")
