"""Read a table of labelled examples as people save it."""

from pathlib import Path
from typing import NamedTuple

from rankvane.contract.messages import MAX_CANDIDATES, Features
from rankvane.errors import CommandError
from rankvane.tabular.tables import find_column, is_number, read_column, split_table

_FIX = "Correct it, or --drop the column."


class Labelled(NamedTuple):
    """A table's rows as contexts, each with the index of its class."""

    contexts: list[Features]
    labels: list[int]
    classes: list[str]


def read_labelled(file: Path, label: str | None, drop: list[str], header: bool | None = None) -> Labelled:
    """Read a table. Columns are given by name or by number from 1, and the label is by default the last."""
    separator, lines = split_table(file)
    first = lines[0][1]
    if header is None:
        header = _is_header(first, [cells for _, cells in lines[1:]])
    names = [name if header and name else f"column {at + 1}" for at, name in enumerate(first)]
    lines = lines[header:]
    if len(set(names)) < len(names):
        raise CommandError(f"{file}: two columns have the same name. Rename one, or pass --no-header.")
    target = find_column(file, names, label) if label else len(names) - 1
    skipped = {target, *(find_column(file, names, each) for each in drop)}

    spellings = [cells[target].casefold() for _, cells in lines]
    if "" in spellings:
        raise CommandError(f"{file}, line {lines[spellings.index('')][0]}: {names[target]!r} has no label.")
    classes = {name: at for at, name in enumerate(sorted(set(spellings)))}
    if not 2 <= len(classes) <= min(MAX_CANDIDATES, len(lines) / 2):
        raise CommandError(
            f"{file}: {names[target]!r} has {len(classes):,} different values in {len(lines):,} rows, "
            "so it cannot be the label. Name the right column with --label."
        )
    columns = {
        name: read_column(file, lines, at, name, separator, _FIX) for at, name in enumerate(names) if at not in skipped
    }
    contexts: list[Features] = [{name: values[row] for name, values in columns.items()} for row in range(len(lines))]
    return Labelled(contexts, [classes[each] for each in spellings], list(classes))


def _is_header(first: list[str], rest: list[list[str]]) -> bool:
    """A header has no numbers, and none of its words comes again in its own column."""
    if any(map(is_number, first)):
        return False
    return not any(cell and cells[at] == cell for cells in rest for at, cell in enumerate(first))
