"""`rankvane weights`"""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal
from urllib.parse import urlencode

import typer

from rankvane.cli.options import ClientOptions, Commands, SurfaceName
from rankvane.cli.printing import escaped, print_json, print_table
from rankvane.errors import CommandError

if TYPE_CHECKING:
    from rankvane.contract.weights import WeightsReport

app = Commands(no_args_is_help=True, help="The weights of a linear ranker.")

Which = Annotated[str | None, typer.Option("--ranker", help="Which of a portfolio's or an interleaving's rankers.")]
Version = Annotated[int | None, typer.Option("--version", min=0, show_default="the present weights")]

_LEAST_SEARCHES = 8
_VERSIONS_SHOWN = 10


def _call(options: ClientOptions, action: str = "", body: object = None, **query: object) -> "WeightsReport":
    from rankvane.contract.weights import WeightsReport

    given = urlencode({name: value for name, value in query.items() if value is not None})
    return options.connect().call("POST" if action else "GET", f"/api/weights{action}?{given}", WeightsReport, body)


def _show(report: "WeightsReport", as_json: bool) -> None:
    if as_json:
        return print_json(report)
    state = f"learned from {report.searches:,} searches with a click" + ", frozen" * report.frozen
    print(f"{report.policy}, version {report.version}, {state}\n")
    rows = [(name, weight, report.shares.get(name)) for name, weight in report.weights.items()]
    rows += [("(incoming rank)", report.incoming_rank, report.incoming_rank_share)] * bool(report.incoming_rank)
    rows.sort(key=lambda row: -(row[2] or 0))
    cells = [(name, f"{weight:.4g}", "" if share is None else f"{share:.0%}") for name, weight, share in rows]
    print_table(("feature", "weight", "share"), cells, "No weights")
    if versions := report.versions[:_VERSIONS_SHOWN]:
        print()
        history = [
            (str(e.version), f"{e.time.astimezone():%m-%d %H:%M:%S}", f"{e.searches:,}", e.cause) for e in versions
        ]
        print_table(("version", "time", "searches", "cause"), history)


@app.command()
def show(
    surface: SurfaceName = "default", ranker: Which = None, version: Version = None, *, options: ClientOptions
) -> None:
    """Show the weights, how much each matters, and the latest versions."""
    _show(_call(options, surface=surface, ranker=ranker, version=version), options.as_json)


@dataclass
class _ExportOptions(ClientOptions):
    as_json: Annotated[bool, typer.Option("--json", help="It is JSON in any case.")] = False


@app.command()
def export(
    form: Annotated[Literal["solr", "opensearch"], typer.Argument(metavar="solr|opensearch")],
    name: Annotated[str | None, typer.Option(help="The model's name.", show_default="the surface's")] = None,
    surface: SurfaceName = "default",
    ranker: Which = None,
    version: Version = None,
    *,
    options: _ExportOptions,
) -> None:
    """Print the weights as the body that creates a linear model there."""
    from rankvane.contract.weights import exported

    report = _call(options, surface=surface, ranker=ranker, version=version)
    if not report.weights:
        raise CommandError("This ranker has no weight for any feature yet.")
    print(json.dumps(exported(report.weights, form, name or surface), indent=2))
    if report.incoming_rank:
        print(
            f"The incoming rank has {report.incoming_rank_share:.0%} of this ranker's weight, and the model above is "
            "without it. For an exact export, start the ranker from `rankvane weights fit`.",
            file=sys.stderr,
        )


@app.command()
def freeze(surface: SurfaceName = "default", ranker: Which = None, *, options: ClientOptions) -> None:
    """Stop learning and exploring, and serve the present weights."""
    _show(_call(options, "/freeze", surface=surface, ranker=ranker), options.as_json)


@app.command()
def unfreeze(surface: SurfaceName = "default", ranker: Which = None, *, options: ClientOptions) -> None:
    """Learn again."""
    _show(_call(options, "/unfreeze", surface=surface, ranker=ranker), options.as_json)


@app.command()
def rollback(
    version: Annotated[int, typer.Argument(min=0, help="0 is where the ranker started.")],
    surface: SurfaceName = "default",
    ranker: Which = None,
    *,
    options: ClientOptions,
) -> None:
    """Go back to a version's weights. Unless it is frozen, the ranker learns on from there."""
    _show(_call(options, "/rollback", {"version": version}, surface=surface, ranker=ranker), options.as_json)


@app.command()
def fit(
    file: Annotated[
        Path | None, typer.Argument(help="One /select body a line.", show_default="the server's log")
    ] = None,
    surface: SurfaceName = "default",
    *,
    options: ClientOptions,
) -> None:
    """Find weights that imitate the order in which candidates are sent, and the features that it really uses."""
    import numpy as np

    from rankvane.contract.weights import FeatureSample
    from rankvane.policies.rankers.imitation import imitate
    from rankvane.simulation.letor.logged_features import aligned, pages_of_sample, read_requests

    if file:
        pages = read_requests(file)
    else:
        path = f"/api/features?{urlencode({'surface': surface})}"
        pages = pages_of_sample(options.connect().call("GET", path, FeatureSample))
    if len(pages) < _LEAST_SEARCHES:
        raise CommandError(
            f"{file or 'The last click window'} has {len(pages)} searches with numeric features and two or more "
            f"candidates. Send at least {_LEAST_SEARCHES}, and better some hundreds."
        )
    names, tables = aligned(pages)
    found = imitate(tables, np.random.default_rng(0))
    used = sorted(found.weights, key=lambda column: -found.losses[column])
    weights = {names[column]: float(f"{found.weights[column]:.4g}") for column in used}
    unused = [name for name in names if name not in weights]
    if options.as_json:
        losses = {names[column]: round(found.losses[column], 4) for column in used}
        return print_json({"weights": weights, "agreement": found.agreement, "lost_without": losses, "unused": unused})
    print(f"From {len(pages):,} searches. These weights put {found.agreement:.1%} of held-back pairs in your order.\n")
    rows = [(names[column], f"{weights[names[column]]:g}", f"{found.losses[column]:.1%}") for column in used]
    print_table(("feature", "weight", "lost without it"), rows, "No feature explains the order.")
    if unused:
        print(f"\nNot used, or nothing that the others do not say: {json.dumps(unused)}")
    if weights:
        inline = ", ".join(f"{json.dumps(name, ensure_ascii=False)} = {weight!r}" for name, weight in weights.items())
        print(f'\nFor `rankvane apply`:\npolicy = {{ name = "ridge", weights = {{ {escaped(inline)} }} }}')
