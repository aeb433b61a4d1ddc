"""Read a table as people save it: any separator, a title above it, empty rows, numbers in local forms."""

import csv
import gzip
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from rankvane.errors import CommandError

# Where several split the file evenly, as `;` and a decimal comma do, the earlier wins.
_SEPARATORS = "\t;,| "
_MISSING = {"", "?", "na", "n/a", "nan", "null", "none"}
# By decimal mark. Thousands may be grouped with the other mark, a space or an apostrophe.
_NUMBERS = {
    point: re.compile(rf"[-+]?(?=[{point}]?\d)([1-9]\d{{0,2}}([{group} ']\d{{3}})+|\d*)([{point}]\d*)?([eE][-+]?\d+)?")
    for point, group in {".": ",", ",": "."}.items()
}

Line = tuple[int, list[str]]


def read_lines(file: Path) -> Iterator[str]:
    try:
        with (gzip.open if file.suffix.lower() == ".gz" else open)(file, "rt", encoding="utf-8-sig") as stream:
            yield from stream
    except UnicodeDecodeError:
        raise CommandError(f"{file} is not UTF-8. Save it as text or CSV in UTF-8.") from None
    except (OSError, EOFError) as error:
        raise CommandError(f"{file} cannot be read ({error}).") from None


def split_table(file: Path, most_lines: int | None = None, whole_width: bool = False) -> tuple[str, list[Line]]:
    """Return the separator, and each row with its line's number. Empty columns go, unless `whole_width`."""
    text = list(islice(read_lines(file), most_lines))

    def rows(separator: str, count: int | None = None) -> list[Line]:
        trimmed = [line.strip(" \r\n") + "\n" for line in text[:count]]
        reader = csv.reader(trimmed, delimiter=separator, skipinitialspace=True)
        try:
            found = [
                (reader.line_num, [unicodedata.normalize("NFKC", cell).strip() for cell in cells]) for cells in reader
            ]
        except csv.Error as error:
            raise CommandError(f"{file}, line {reader.line_num}: {error}.") from None
        # Empty rows, and titles and notes that fill only the first cell, hold no example.
        return [line for line in found if any(line[1][1:])]

    def evenness(separator: str) -> float:
        return max(Counter(len(cells) for _, cells in rows(separator, 200)).values(), default=0)

    most = max(map(evenness, _SEPARATORS))
    if most < 2:
        raise CommandError(f"{file} is not a table with at least two columns and two rows.")
    separator = next(each for each in _SEPARATORS if evenness(each) >= 0.9 * most)
    lines = rows(separator)
    width = Counter(len(cells) for _, cells in lines).most_common(1)[0][0]
    lines = lines[next(at for at, (_, cells) in enumerate(lines) if len(cells) == width) :]
    for number, cells in lines:
        if len(cells) != width:
            raise CommandError(f"{file}, line {number}: {len(cells)} fields where the others have {width}.")
    used = [at for at in range(width) if whole_width or any(cells[at] for _, cells in lines)]
    return separator, lines if len(used) == width else [(number, [cells[at] for at in used]) for number, cells in lines]


def column_key(name: str) -> str:
    """Return a column's name in snake case.

    >>> column_key(" Item ID"), column_key("propensityScore")
    ('item_id', 'propensity_score')
    """
    return re.sub(r"[\s-]+|(?<=[a-z])(?=[A-Z])", "_", name.strip()).casefold()


def find_column(file: Path, names: list[str], wanted: str) -> int:
    folded = [name.casefold() for name in names]
    if wanted.casefold() in folded:
        return folded.index(wanted.casefold())
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return int(wanted) - 1
    raise CommandError(f"{file} has no column {wanted!r}. Give a number from 1 to {len(names)}, or a header's name.")


def is_number(cell: str) -> bool:
    return any(_number(cell, point) is not None for point in _NUMBERS)


def _number(cell: str, point: str) -> float | None:
    if not _NUMBERS[point].fullmatch(cell):
        return None
    number = float(re.sub(rf"[^\d{point}eE+-]", "", cell).replace(",", "."))
    return number if math.isfinite(number) else None


def read_column(
    file: Path, lines: list[Line], at: int, name: str, separator: str, fix: str
) -> list[str | float | None]:
    """Return a column as numbers if most cells are, or else as text. `fix` is the advice in an error."""
    cells = [None if row[at].casefold() in _MISSING else row[at] for _, row in lines]
    with_point, with_comma = ([_number(cell, point) if cell else None for cell in cells] for point in _NUMBERS)
    numbers = min(with_point, with_comma, key=lambda reading: reading.count(None))
    odd = [row for row, cell in enumerate(cells) if cell is not None and numbers[row] is None]
    if len(odd) >= 0.5 * (len(cells) - cells.count(None)):
        return [cell and cell.casefold() for cell in cells]
    problem = f"is not a plain number, as most of {name!r} are"
    if not odd and separator != "," and with_comma.count(None) == with_point.count(None):
        # Files with semicolons come from where a point may group thousands.
        marks = ",." if separator == ";" else ","
        odd = [row for row, cell in enumerate(cells) if cell and any(mark in cell for mark in marks)]
        mark = "comma" if odd and "," in (cells[odd[0]] or "") else "point"
        problem = f"could have a decimal {mark} or a thousands {mark}"
    if odd:
        line = f", line {lines[odd[0]][0]}" if lines[odd[0]][0] else ""
        raise CommandError(f"{file}{line}: {cells[odd[0]]!r} {problem}. {fix}")
    return list(numbers)
