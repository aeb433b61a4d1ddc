"""The features of past searches, each in the caller's order: from a file of requests, or from a server's sample."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from scipy.sparse import csr_array

from rankvane.contract.decoding import decode
from rankvane.contract.messages import Candidate, Id
from rankvane.contract.weights import FeatureSample
from rankvane.errors import ApiError, CommandError
from rankvane.policies.rankers.sparse import SparseNumbers, from_rows, from_table
from rankvane.policies.rankers.table import Numbers
from rankvane.tabular.tables import read_lines

MOST_SEARCHES = 5000
_MOST_CANDIDATES = 50


class _Search(msgspec.Struct):
    candidates: list[Id | Candidate]


_SEARCHES = msgspec.json.Decoder(_Search | list[_Search])


class LoggedPage(NamedTuple):
    size: int
    numbers: SparseNumbers


def pages_of_sample(sample: FeatureSample) -> list[LoggedPage]:
    tables = (
        Numbers(each.names, np.frombuffer(each.values, "<f4").reshape(-1, len(each.names))) for each in sample.pages
    )
    return [LoggedPage(len(each.values), from_table(each, each.values != 0)) for each in tables]


def read_requests(file: Path) -> list[LoggedPage]:
    """Read the numeric features from a file with one /select body on each line."""
    pages = []
    for search in islice(_searches(file), MOST_SEARCHES):
        rows = [
            each.features or {} if isinstance(each, Candidate) else {} for each in search.candidates[:_MOST_CANDIDATES]
        ]
        numbers = from_rows(rows)
        if numbers.names and len(rows) > 1:
            pages.append(LoggedPage(len(rows), numbers))
    return pages


def _searches(file: Path) -> Iterator[_Search]:
    for number, line in enumerate(read_lines(file), 1):
        try:
            found = decode(_SEARCHES, line.encode()) if line.strip() else []
        except ApiError as error:
            raise CommandError(f"{file}, line {number}: {error}. Put one /select body on each line.") from None
        yield from found if isinstance(found, list) else [found]


def aligned(pages: Sequence[LoggedPage]) -> tuple[list[str], list[csr_array]]:
    """Return all features' names, and each page as a sparse table with those columns."""
    distinct = dict.fromkeys(name for page in pages for name in page.numbers.names)
    indexes, tables = {name: at for at, name in enumerate(distinct)}, []
    for size, (names, rows, columns, values) in pages:
        shared = np.array([indexes[name] for name in names], np.int32)[columns]
        cells = rows.astype(np.int32), shared
        tables.append(csr_array((values.astype(np.float64), cells), shape=(size, len(indexes))))
    return list(indexes), tables
