"""Options that several commands share."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rankvane.errors import CommandError

if TYPE_CHECKING:
    from rankvane.cli.remote import Remote
    from rankvane.policies.portfolio import AnyPolicy

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8400

DataDir = Annotated[
    Path | None,
    typer.Option(envvar="RANKVANE_DATA_DIR", help="The server's data folder.", show_default="your user data folder"),
]
Url = Annotated[
    str | None,
    typer.Option(envvar="RANKVANE_URL", help="The server's address.", show_default="the data folder's server"),
]
Port = Annotated[
    int | None,
    typer.Option(envvar="RANKVANE_PORT", min=1, max=65535, help="Short for --url on this machine."),
]
SurfaceName = Annotated[str, typer.Option("--surface")]
Plot = Annotated[Path, typer.Option("--plot", help="Where to save the plot: .png, .svg or .pdf.")]
DayFirst = Annotated[bool | None, typer.Option("--day-first/--month-first", help="For dates such as 01/02/2027.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@dataclass
class ClientOptions:
    """The options of every command that calls a server. `Commands` puts them on the command line."""

    url: Url = None
    port: Port = None
    data_dir: DataDir = None
    as_json: AsJson = False

    def connect(self) -> "Remote":
        from rankvane.cli.remote import Remote

        return Remote(self.url, self.port, self.data_dir)


class Commands(typer.Typer):
    """A group of commands, in which a parameter whose type is a dataclass stands for that class's options."""

    def command(self, name: str | None = None, **settings: Any) -> Callable[[Any], Any]:
        register = super().command(name, **settings)
        return lambda function: register(_with_groups_expanded(function))


def _with_groups_expanded(function: Callable[..., None]) -> Callable[..., None]:
    declared = inspect.signature(function).parameters
    groups: dict[str, Any] = {name: each.annotation for name, each in declared.items() if is_dataclass(each.annotation)}

    @wraps(function)
    def run(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{each.name: given.pop(each.name) for each in fields(group)})
        function(**given)

    expanded = [
        each.replace(kind=each.KEYWORD_ONLY)
        for name in declared
        for each in (inspect.signature(groups[name]).parameters.values() if name in groups else [declared[name]])
    ]
    # Typer reads both.
    run.__signature__ = inspect.Signature(expanded)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in expanded}
    return run


def check_plot(plot: Path) -> None:
    """Fail before any work is done if the plot could not be saved."""
    if plot.suffix.lower() not in (".png", ".svg", ".pdf") or not plot.parent.is_dir():
        raise CommandError(f"--plot {plot}: name a .png, .svg or .pdf file in a folder that exists.")


def parse_policy(text: str, option: str) -> "AnyPolicy":
    """Parse NAME, NAME:MODEL, supplied:RANKING or a policy's JSON. Errors name `option`."""
    import msgspec

    from rankvane.policies.portfolio import AnyPolicy
    from rankvane.policies.registry import POLICY_NAMES

    short = dict(zip(("name", "ranking" if text.startswith("supplied") else "model"), text.split(":", 1), strict=False))
    try:
        parsed: AnyPolicy = msgspec.json.decode(text if "{" in text else msgspec.json.encode(short), type=AnyPolicy)
    except msgspec.DecodeError as error:
        raise CommandError(
            f"{option} {text}: {error}. The policies are {', '.join(POLICY_NAMES)}, portfolio."
        ) from None
    return parsed


def split_named_policy(text: str, default_name: str) -> tuple[str, str]:
    """Split NAME=POLICY. An equals sign inside a policy's JSON does not count."""
    name, _, policy = text.partition("=")
    return (name, policy) if "=" in text.partition("{")[0] else (default_name, text)
