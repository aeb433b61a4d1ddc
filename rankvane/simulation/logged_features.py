"""The features of past searches, each in the caller's order: from a file of requests, or from a server's sample."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import msgspec
import numpy as np

from rankvane.arrays import Floats
from rankvane.contract.decoding import decode
from rankvane.contract.messages import Candidate, Id
from rankvane.contract.weights import FeatureSample
from rankvane.errors import CommandError, Refusal
from rankvane.policies.rankers.table import MAX_FEATURES, Numbers, tabulate
from rankvane.tables import read_lines

MOST_SEARCHES = 5000
_MOST_CANDIDATES = 50


class _Search(msgspec.Struct):
    candidates: list[Id | Candidate]


_SEARCHES = msgspec.json.Decoder(_Search | list[_Search])


def pages_of_sample(sample: FeatureSample) -> list[Numbers]:
    return [
        Numbers(each.names, np.frombuffer(each.values, "<f4").reshape(-1, len(each.names))) for each in sample.pages
    ]


def read_requests(file: Path) -> list[Numbers]:
    """One /select body a line."""
    pages = []
    for search in islice(_searches(file), MOST_SEARCHES):
        rows = [
            each.features or {} if isinstance(each, Candidate) else {} for each in search.candidates[:_MOST_CANDIDATES]
        ]
        names, values = tabulate([rows], len(rows))
        if names and len(rows) > 1:
            pages.append(Numbers(names, values[0]))
    return pages


def _searches(file: Path) -> Iterator[_Search]:
    for number, line in enumerate(read_lines(file), 1):
        try:
            found = decode(_SEARCHES, line.encode()) if line.strip() else []
        except Refusal as refusal:
            raise CommandError(f"{file}, line {number}: {refusal}. Put one /select body on each line.") from None
        yield from found if isinstance(found, list) else [found]


def aligned(pages: Sequence[Numbers]) -> tuple[list[str], list[Floats]]:
    """The same columns for all."""
    names = list(dict.fromkeys(chain.from_iterable(names for names, _ in pages)))[:MAX_FEATURES]
    columns, tables = {name: at for at, name in enumerate(names)}, list[Floats]()
    for own, values in pages:
        table = np.zeros((len(values), len(names) + 1))
        table[:, [columns.get(name, -1) for name in own]] = values
        tables.append(table[:, :-1])
    return names, tables
