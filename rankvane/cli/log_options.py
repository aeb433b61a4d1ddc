"""Options of the commands that read a log."""

import sys
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from rankvane.cli.printing import escaped

if TYPE_CHECKING:
    from rankvane.evaluation.slates import Log

LogPlace = Annotated[str, typer.Argument(help="The archive's folder or URI, or a file.", show_default=False)]
Format = Annotated[
    Literal["archive", "obd", "dsjson", "ubi", "csv", "jsonl"] | None, typer.Option("--format", show_default="detected")
]
LogSurface = Annotated[str | None, typer.Option("--surface", help="Which of the archive's, if it has several.")]
Since = Annotated[datetime | None, typer.Option(formats=["%Y-%m-%d"], help="The archive's first day, in UTC.")]
Until = Annotated[datetime | None, typer.Option(formats=["%Y-%m-%d"], help="Its last day.")]


def opened(
    log: str,
    form: str | None,
    metrics: list[str],
    surface: str | None,
    since: datetime | None,
    until: datetime | None,
    features: bool = False,
) -> "Log":
    from rankvane.evaluation.logs.opening import open_log

    days = str(since.date()) if since else "", str(until.date()) if until else "~"
    found = open_log(log, form, metrics, surface, days, features)
    for note in found.notes:
        print(escaped(note), file=sys.stderr)
    return found
