"""`rankvane apply`"""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from rankvane.cli.options import ClientOptions
from rankvane.cli.printing import print_json
from rankvane.errors import CommandError


def apply(
    file: Annotated[Path, typer.Argument(help="A TOML file with a table `surfaces.NAME` for each surface.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Change a policy without asking.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would change.")] = False,
    *,
    options: ClientOptions,
) -> None:
    """Show how a file's surfaces differ from the server's, then make them so."""
    from rankvane.contract.operator import SurfaceList, SurfaceReport
    from rankvane.contract.settings_file import changes, read_settings_file

    wanted = read_settings_file(file)
    remote = options.connect()
    present = {each.name: each.config for each in remote.call("GET", "/api/surfaces", SurfaceList).surfaces}
    plan = {name: found for name, settings in wanted.items() if (found := changes(present.get(name), settings))}

    # With --json, standard output carries nothing else.
    prose = sys.stderr if options.as_json else sys.stdout
    for name, found in plan.items():
        print(f"{'Change' if name in present else 'Create'} surface {name}", file=prose)
        for change in found:
            old = f"{json.dumps(change.old)} -> " if name in present else ""
            print(f"  {change.setting}: {old}{json.dumps(change.new)}", file=prose)
    policy_changes = [name for name in plan if name in present and present[name].policy != wanted[name].policy]
    if policy_changes and not (yes or dry_run):
        _confirm(f"Change the policy of {', '.join(policy_changes)}?")

    applied = bool(plan) and not dry_run
    if applied:
        for name in plan:
            remote.call("PUT", f"/api/surfaces/{name}", SurfaceReport, wanted[name])
    if options.as_json:
        print_json({"changes": plan, "applied": applied})
    else:
        print("Applied." if applied else "Nothing was changed." if plan else "The server already matches the file.")


def _confirm(question: str) -> None:
    sys.stdout.flush()
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise CommandError("Nothing was changed. Answer y, or pass --yes, to change a policy.")
