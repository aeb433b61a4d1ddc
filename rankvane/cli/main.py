"""The entry point, which gathers all commands."""

import os
import sys
from typing import Annotated

import typer

from rankvane import __version__
from rankvane.cli import apply, blend, evaluate, events, experiment, history, run, simulate, status, weights
from rankvane.cli.options import Commands
from rankvane.cli.printing import escaped
from rankvane.errors import CommandError

app = Commands(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (
    run.serve,
    run.demo,
    run.learner,
    apply.apply,
    status.status,
    simulate.simulate,
    evaluate.evaluate,
    blend.blend,
    history.export,
    history.forget,
):
    app.command()(command)
app.command("import")(history.import_log)
app.add_typer(events.app, name="events")
app.add_typer(experiment.app, name="experiment")
app.add_typer(weights.app, name="weights")


def _show_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def rankvane(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Send search results to /select and clicks to /click, and the order gets better."""


def main() -> None:
    # Kubernetes sets this for a Service named rankvane. It is not the operator's choice of port.
    if os.environ.get("RANKVANE_PORT", "").startswith("tcp://"):
        del os.environ["RANKVANE_PORT"]
    try:
        app(prog_name="rankvane")
    except CommandError as error:
        sys.exit(escaped(f"rankvane: {error}"))
