"""`rankvane import`, `export` and `forget`"""

import csv
import sys
import time
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import typer

from rankvane.cli.log_options import Format, LogOptions, LogPlace, Since, Until
from rankvane.cli.options import ClientOptions, DataDir, SurfaceName
from rankvane.cli.printing import escaped, print_json, progress
from rankvane.errors import CommandError

_FORGET_WAIT_S, _FORGET_POLL_S = 600, 0.2
# A learner that has just started, or has just died, needs this long.
_NO_LEARNER_S = 5
# Rewriting an archive may take minutes, but a learner that can reach it begins within this time.
_NO_PROGRESS_S = 20
_FORMULA_STARTS = "=", "+", "-", "@", "\t", "\r"


def import_log(
    log: LogPlace,
    surface: SurfaceName = "default",
    source: Annotated[str | None, typer.Option("--from", help="Which of an archive's surfaces to read.")] = None,
    form: Format = None,
    since: Since = None,
    until: Until = None,
    *,
    options: ClientOptions,
) -> None:
    """Warm a surface's counters from a log. Of a log that has grown, only the new searches count."""

    import msgspec

    from rankvane.contract.history import ImportAnswer, ImportRequest
    from rankvane.contract.operator import SurfaceReport
    from rankvane.evaluation.past_searches import parts_of

    remote, past = options.connect(), LogOptions(form, source, since, until).open(log, ["click"])
    rewards = remote.call("GET", f"/api/surfaces/{quote(surface, safe='')}", SurfaceReport).config.rewards
    kinds, imported, repeats = [each for each in rewards if each in past.metrics], 0, 0
    with progress("Importing", 2 * past.rows) as advance:
        # All of it is checked first, so that a fault near the end leaves nothing half done.
        for part in parts_of(past, surface, kinds):
            try:
                msgspec.convert(msgspec.to_builtins(part), ImportRequest)
            except msgspec.ValidationError as error:
                raise CommandError(f"{log} has a search that the server would refuse: {error}") from None
            advance(len(part.searches))
        for part in parts_of(past, surface, kinds):
            known = remote.call("POST", "/api/imports", ImportAnswer, part, patient=True).repeats
            imported, repeats = imported + len(part.searches) - known, repeats + known
            advance(len(part.searches))
    remote.await_learner(surface)
    if options.as_json:
        return print_json({"imported": imported, "repeats": repeats, "types": kinds})
    print(f"Imported {imported:,} searches into {surface}, with {', '.join(kinds) or 'no reward'}.")
    if repeats:
        print(f"{repeats:,} had been imported before, and were not counted again.")


def export(
    log: Annotated[str | None, typer.Argument(help="A log.", show_default="the data folder's archive")] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", show_default="standard output")] = None,
    metric: str = "click",
    least: Annotated[int, typer.Option("--min-impressions", min=1)] = 1,
    *,
    log_options: LogOptions,
    data_dir: DataDir = None,
    as_json: Annotated[bool, typer.Option("--json", help="Write JSON, not CSV.")] = False,
) -> None:
    """Write relevance judgments, corrected for position, for offline training. Needs no server."""
    from contextlib import nullcontext

    from rankvane.evaluation.judgments import Judgment, judge
    from rankvane.server.process.data_folder import DataFolder

    past = log_options.open(log or str(DataFolder(data_dir).archive), [metric])
    with progress("Counting", past.rows) as advance:
        judgments = [each for each in judge(past, metric, advance) if each.impressions >= least]
    try:
        with output.open("w", encoding="utf-8", newline="") if output else nullcontext(sys.stdout) as stream:
            if as_json:
                print_json({"judgments": [each._asdict() for each in judgments]}, stream)
            else:
                # A spreadsheet would run a stranger's query as a formula.
                rows = (
                    [*("'" * text.startswith(_FORMULA_STARTS) + escaped(text) for text in each[:2]), *each[2:]]
                    for each in judgments
                )
                csv.writer(stream).writerows([Judgment._fields, *rows])
    except OSError as error:
        raise CommandError(f"{output or 'The output'} cannot be written ({error.strerror}).") from None


def forget(
    user: str | None = None,
    session: str | None = None,
    lost_archive: Annotated[list[str] | None, typer.Option(help="The id of an archive that no longer exists.")] = None,
    *,
    options: ClientOptions,
) -> None:
    """Erase one user or one session from Redis and the archive."""
    from rankvane.contract.history import ForgetReport
    from rankvane.contract.operator import Status

    if bool(user) == bool(session):
        raise CommandError("Pass either --user ID or --session ID.")
    remote, started = options.connect(), time.monotonic()
    for name in lost_archive or ():
        remote.call("DELETE", f"/api/archives/{quote(name, safe='')}", dict)
    report = remote.call("POST", "/api/forget", ForgetReport, {"user": user, "session": session})
    while report.state != "done":
        time.sleep(_FORGET_POLL_S)
        report, waited_s = remote.call("GET", f"/api/forget/{report.id}", ForgetReport), time.monotonic() - started
        if report.error:
            raise CommandError(f"They are erased everywhere else, but {report.error}. The learner keeps trying.")
        if report.state != "done" and waited_s > _NO_LEARNER_S:
            if waited_s > _FORGET_WAIT_S or not remote.call("GET", "/api/status", Status).learner:
                raise CommandError(
                    "The request is recorded, and a learner has yet to finish it. See `rankvane status`."
                )
            for name, place in report.archives.items() if waited_s > _NO_PROGRESS_S else ():
                raise CommandError(
                    f"No learner has reached the archive at {place}. Start one with that --archive, and it will "
                    f"catch up. If the archive is gone, add --lost-archive {name}."
                )
    print_json(report) if options.as_json else print(f"Erased. {report.note}." if report.note else "Erased.")
