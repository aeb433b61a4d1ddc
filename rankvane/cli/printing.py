"""How commands show their results."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rankvane.contract.operator import Lift
    from rankvane.evaluation.replaying import Replayed
    from rankvane.experiments.intervals import Interval


def print_json(result: object) -> None:
    import msgspec

    print(msgspec.json.encode(result).decode())


def print_table(headings: Sequence[str], rows: Sequence[Sequence[str]], if_empty: str = "") -> None:
    """Cells may be strangers' text, so they are never read as markup or as a terminal's control codes."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(*map(Column, map(Text, headings)), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text("".join(char if char.isprintable() else "\ufffd" for char in cell)) for cell in row))
    Console().print(table if rows else if_empty)


def describe_interval(share: "Interval | Lift | Replayed | None", form: str = "+.1%", unit: str = "") -> str:
    if share is None or share.value is None or share.low is None:
        return "not known yet"
    return f"{share.value:{form}}{unit} ({share.low:{form}} to {share.high:{form}})"


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[int], None]]:
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(title, total=total)
        yield lambda done: bar.advance(task, done)
