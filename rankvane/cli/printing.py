"""How commands show their results."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from rankvane.contract.operator import Lift
    from rankvane.evaluation.replaying import Replayed
    from rankvane.experiments.intervals import Interval

# C0, DEL, C1, and the codes that override the direction of text.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def escaped(text: str) -> str:
    r"""Escape control characters, which a terminal would act on. JSON and TOML read the escapes back exactly.

    >>> print(escaped("red\x1b[31m\n"))
    red\u001b[31m\u000a
    """
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def print_json(result: object, file: TextIO | None = None) -> None:
    import msgspec

    print(escaped(msgspec.json.encode(result).decode()), file=file)


def print_table(headings: Sequence[str], rows: Sequence[Sequence[str]], if_empty: str = "") -> None:
    """Print a table. Cells may be strangers' text, so they are never read as markup or control codes."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(*(Column(Text(escaped(each))) for each in headings), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(escaped(cell)) for cell in row))
    Console().print(table if rows else if_empty)


def describe_interval(share: "Interval | Lift | Replayed | None", form: str = "+.1%", unit: str = "") -> str:
    if share is None or share.value is None or share.low is None:
        return "not known yet"
    return f"{share.value:{form}}{unit} ({share.low:{form}} to {share.high:{form}})"


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Show a progress bar, and yield the function that advances it."""
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(title, total=total)
        yield lambda done: bar.advance(task, done)
