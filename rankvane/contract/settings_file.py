"""A TOML file of surfaces, and how it differs from what a server has."""

import tomllib
from pathlib import Path
from typing import Any

import msgspec

from rankvane.contract.settings import Settings, check_name
from rankvane.errors import ApiError, CommandError


class Change(msgspec.Struct):
    """One setting that differs between the file and the server."""

    setting: str
    old: Any
    new: Any


def read_settings_file(file: Path) -> dict[str, Settings]:
    """Read and check every surface, so that a mistake in the last one leaves the first unapplied."""
    try:
        document = tomllib.loads(file.read_text("utf-8-sig"))
    except OSError as error:
        raise CommandError(f"{file} cannot be read ({error.strerror}).") from None
    except UnicodeDecodeError:
        raise CommandError(f"{file} is not UTF-8, as TOML must be. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise CommandError(f"{file} is not valid TOML: {error}") from None
    tables = document.pop("surfaces", None)
    if document or not tables or not isinstance(tables, dict):
        found = f", but has `{next(iter(document))}`" if document else ""
        raise CommandError(f"{file} must hold one [surfaces.NAME] table for each surface{found}.")
    surfaces = {}
    for name, table in tables.items():
        try:
            check_name(name)
            surfaces[name] = msgspec.convert(table, Settings)
        except (ApiError, msgspec.ValidationError) as error:
            raise CommandError(f"{file}, surface {name!r}: {error}") from None
    return surfaces


def changes(old: Settings | None, new: Settings) -> list[Change]:
    before = msgspec.to_builtins(old) or {}
    after = msgspec.to_builtins(new)
    return [Change(name, before.get(name), value) for name, value in after.items() if before.get(name) != value]
