"""Make a log of searches that were read one at a time, from JSON."""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np

from rankvane.arrays import text_keys, within_runs
from rankvane.errors import CommandError
from rankvane.evaluation.slates import Grouping, Log, Slates, padded
from rankvane.policies.rankers.sparse import SparseNumbers, from_rows
from rankvane.policies.rankers.table import Rows
from rankvane.tabular.tables import read_lines

T = TypeVar("T")

_AT_A_TIME = 2000


class Search(NamedTuple):
    """One logged search."""

    query: str
    candidates: list[str]
    shown: list[int]
    """Indexes of candidates. Each of the next three has an item for each of them."""
    positions: list[int]
    rewards: dict[str, list[float]]
    propensities: list[float] | None
    person: str = ""
    offset: int = 0
    features: Rows = ()


def json_lines(file: Path, kind: type[T], read: Callable[[T], Any]) -> Iterator[Any]:
    """Yield what `read` makes of each line, unless that is None. `read` raises ValueError for a bad line."""
    decode = msgspec.json.Decoder(kind, strict=False).decode
    for number, line in enumerate(read_lines(file), 1):
        try:
            if line.strip() and (found := read(decode(line))) is not None:
                yield found
        except (ValueError, RecursionError) as error:
            raise CommandError(f"{file}, line {number}: {error}.") from None


def read_searches(file: Path, searches: Callable[[], Iterator[Search]], ordered: bool = True) -> Log:
    """Make a log from a function that lists the searches afresh each time it is called."""
    rows, with_propensities, metrics = 0, 0, {"click": None}
    for search in searches():
        rows, with_propensities = rows + 1, with_propensities + (search.propensities is not None)
        metrics |= dict.fromkeys(search.rewards)
    if not rows:
        raise CommandError(f"{file} has no search with a result.")
    if 0 < with_propensities < rows:
        raise CommandError(
            f"{file}: {rows - with_propensities:,} of {rows:,} searches have no propensities. Remove them."
        )

    def batches(grouping: Grouping) -> Iterator[Slates]:
        reading = searches()
        while some := list(islice(reading, _AT_A_TIME)):
            depths = [max(len(each.shown), *map(len, each.features), 1) for each in some]
            for chosen in grouping(np.array([len(each.candidates) for each in some]), np.array(depths), 0):
                yield _slates([some[at] for at in chosen.tolist()], list(metrics), ordered)

    return Log(batches, rows, list(metrics), bool(with_propensities))


def _slates(searches: list[Search], metrics: list[str], ordered: bool) -> Slates:
    def rows(lists: list[Any], dtype: type, fill: float) -> Any:
        return padded(np.array([each for row in lists for each in row], dtype), np.array(list(map(len, lists))), fill)

    names: dict[str, int] = {}
    candidates = rows([[names.setdefault(name, len(names)) for name in each.candidates] for each in searches], int, -1)
    people, known = [each.person for each in searches], searches[0].propensities is not None
    return Slates(
        names=list(names),
        candidates=candidates,
        queries=[each.query for each in searches],
        query=np.arange(len(searches)),
        shown=rows([each.shown for each in searches], int, -1),
        positions=rows([each.positions for each in searches], int, 0),
        rewards={
            m: rows([each.rewards.get(m) or [0] * len(each.shown) for each in searches], float, 0) for m in metrics
        },
        people=text_keys(people) * np.array(list(map(bool, people))),
        propensities=rows([each.propensities for each in searches], float, 1) if known else None,
        offsets=np.array([each.offset for each in searches]),
        features=_features(searches, candidates.shape[1]),
        ordered=ordered,
    )


def _features(searches: list[Search], width: int) -> SparseNumbers:
    numbers = from_rows([row for each in searches for row in each.features])
    sizes = np.array([len(each.features) for each in searches])
    cells = np.arange(len(searches)).repeat(sizes) * width + within_runs(sizes)
    return numbers._replace(rows=cells[numbers.rows])
