"""Options of the commands that read a log."""

import sys
from dataclasses import dataclass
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


@dataclass
class LogOptions:
    """The options that say how to read a log, and which part of it."""

    form: Format = None
    surface: LogSurface = None
    since: Since = None
    until: Until = None

    def open(self, log: str, metrics: list[str], features: bool = False) -> "Log":
        """Open the log, and print its reader's notes to standard error."""
        from rankvane.evaluation.logs.opening import open_log

        days = str(self.since.date()) if self.since else "", str(self.until.date()) if self.until else "~"
        found = open_log(log, self.form, metrics, self.surface, days, features)
        for note in found.notes:
            print(escaped(note), file=sys.stderr)
        return found
