"""Read a log with one row for each shown document: a plain CSV, or the Open Bandit Dataset's."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from rankvane.arrays import Floats, Ints, text_keys, within_runs
from rankvane.contract.messages import MAX_CANDIDATES, MAX_POSITION
from rankvane.core.hashing import normal_query
from rankvane.errors import CommandError
from rankvane.evaluation.slates import Grouping, Log, Slates, padded
from rankvane.tabular.tables import column_key, read_column, split_table

SPELLINGS = {
    "document": ("document", "document_id", "doc_id", "doc", "item_id", "item", "action"),
    "position": ("position", "rank"),
    "propensity": ("propensity", "propensity_score", "pscore", "probability"),
    "query": ("query",),
    "person": ("user", "user_id", "session", "session_id", "decision_id"),
    "click": ("click", "clicked", "clicks", "reward"),
}
_YES_AND_NO = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_MOST_SHARED_CANDIDATES = 100 * MAX_CANDIDATES

# Text under each of the names in `SPELLINGS` that the log has, and under each metric.
Chunks = Callable[[], Iterator[pa.Table]]


def find_columns(file: Path, names: list[str], metrics: list[str]) -> dict[str, int]:
    """Return the index of each known column among a header's names, under any of its spellings."""
    keys = list(map(column_key, names))
    wanted = SPELLINGS | {each: (column_key(each),) for each in metrics if each != "click"}
    found = {key: at[0] for key, each in wanted.items() if (at := [keys.index(name) for name in each if name in keys])}
    if missing := [each for each in ("document", *metrics) if each not in found]:
        raise CommandError(f"{file} has no column `{missing[0]}`. It has {', '.join(names[:12])}.")
    return found


def read_csv(file: Path, metrics: list[str]) -> Log:
    separator, lines = split_table(file, 200, whole_width=True)
    has_document = ([column_key(cell) in SPELLINGS["document"] for cell in cells] for _, cells in lines)
    start, names = lines[next((at for at, flags in enumerate(has_document) if any(flags)), 0)]
    columns = find_columns(file, names, metrics)

    def chunks() -> Iterator[pa.Table]:
        def ragged(row: Any) -> str:
            return "error" if row.text.partition(separator)[2].strip(separator + " ") else "skip"

        numbered, wanted = list(map(str, range(len(names)))), sorted({str(at) for at in columns.values()})
        try:
            for batch in csv.open_csv(
                file,
                csv.ReadOptions(skip_rows=start, column_names=numbered, block_size=4 << 20),
                csv.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=ragged),
                csv.ConvertOptions(include_columns=wanted, column_types=dict.fromkeys(wanted, pa.string())),
            ):
                table = pa.table({key: pc.utf8_trim_whitespace(batch[str(at)]) for key, at in columns.items()})
                filled = sum(pc.not_equal(each, "").to_numpy().astype(int) for each in table.columns)
                # Empty rows, notes in one cell, and a header that comes again hold no impression.
                is_header = pc.equal(table["document"], names[columns["document"]]).to_numpy()
                yield table.filter((filled > 1) & ~is_header)
        except (pa.ArrowInvalid, OSError) as error:
            raise CommandError(f"{file}: {str(error)[:300]}") from None

    return read_impressions(file, chunks, list(columns), separator)


def read_impressions(file: Path, chunks: Chunks, columns: list[str], separator: str = ",") -> Log:
    """Make a log from rows of impressions. A query's candidates are all its documents in the log."""
    metrics = [each for each in columns if each == "click" or each not in SPELLINGS]
    queries: dict[str, int] = {}
    names: dict[str, int] = {}
    # Parsed rows take 30 bytes each, and parsing them again would take longer than all the rest.
    parts: list[dict[str, Any]] = []
    numeric = [each for each in (*metrics, "position", "propensity") if each in columns]
    for table in filter(len, chunks()):
        part: dict[str, Any] = {each: _numbers(file, table, each, separator) for each in numeric}
        query = _numbered(table["query"], queries, normal_query) if "query" in columns else np.zeros(len(table), int)
        part["pair"] = query << 32 | _numbered(table["document"], names)
        if "person" in columns:
            part["person"] = text_keys(table["person"].to_pylist()) * pc.not_equal(table["person"], "").to_numpy()
        parts.append(part)
    if not parts:
        raise CommandError(f"{file} has no rows under its header.")
    if "" in names:
        raise CommandError(f"{file} has a row with no document.")
    known = [part["propensity"] for part in parts if "propensity" in part and not np.isnan(part["propensity"]).all()]
    for part in parts:
        _check(file, part, bool(known))
    pairs = np.unique(np.concatenate([np.unique(part["pair"]) for part in parts]))
    counts = np.bincount(pairs >> 32)
    if counts.max() > _MOST_SHARED_CANDIDATES:
        raise CommandError(
            f"{file} has {counts.max():,} documents for one query. The limit is {_MOST_SHARED_CANDIDATES:,}."
        )
    first = min(1, *(int(part["position"].min()) for part in parts)) if "position" in columns else 0
    texts = list(names), list(queries) or [""]

    def batches(grouping: Grouping) -> Iterator[Slates]:
        for part in parts:
            query = part["pair"] >> 32
            one_batch = len(counts) == 1 and counts[0] < 200
            for rows in [np.arange(len(query))] if one_batch else grouping(counts[query], np.ones_like(query), 0):
                own = query[rows[:1] if len(counts) == 1 else rows]
                starts = counts.cumsum()[own] - counts[own]
                documents = pairs[starts.repeat(counts[own]) + within_runs(counts[own])] & 0xFFFF_FFFF
                used, candidates = np.unique(documents, return_inverse=True)
                asked, asking = np.unique(own, return_inverse=True)
                positions = part["position"][rows] - first if "position" in part else np.zeros(len(rows))
                yield Slates(
                    names=[texts[0][each] for each in used.tolist()],
                    candidates=padded(candidates, counts[own], -1),
                    queries=[texts[1][each] for each in asked.tolist()],
                    query=asking,
                    shown=(pairs.searchsorted(part["pair"][rows]) - starts)[:, None],
                    positions=positions.astype(int)[:, None],
                    rewards={each: np.nan_to_num(part[each][rows, None]) for each in metrics},
                    people=part["person"][rows] if "person" in part else np.zeros(len(rows), np.uint64),
                    propensities=part["propensity"][rows, None] if known else None,
                    ordered=False,
                )

    return Log(batches, sum(len(part["pair"]) for part in parts), metrics, bool(known))


def _check(file: Path, part: dict[str, Any], has_propensities: bool) -> None:
    if has_propensities and (odd := ~((part["propensity"] > 0) & (part["propensity"] <= 1))).any():
        found = part["propensity"][odd][0]
        raise CommandError(
            f"{file}: a propensity is {'missing' if np.isnan(found) else found}. Each is above 0 and at most 1."
        )
    positions = part.get("position", np.zeros(0))
    if (odd := ~((positions >= 0) & (positions <= MAX_POSITION) & (positions == positions.round()))).any():
        found = "missing" if np.isnan(positions[odd][0]) else positions[odd][0]
        raise CommandError(f"{file}: a position is {found}. Each is a whole number from 1.")


def _numbered(texts: Any, numbers: dict[str, int], normal: Callable[[str], str] = str) -> Ints:
    encoded = texts.combine_chunks().dictionary_encode()
    distinct = [numbers.setdefault(normal(each), len(numbers)) for each in encoded.dictionary.to_pylist()]
    found: Ints = np.array(distinct)[encoded.indices]
    return found


def _numbers(file: Path, table: pa.Table, name: str, separator: str) -> Floats:
    """Return a column as numbers, with NaN where a cell is empty."""
    try:
        numbers: Floats = table[name].cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        encoded = table[name].combine_chunks().dictionary_encode()
        cells = [_YES_AND_NO.get(cell.casefold(), cell) for cell in encoded.dictionary.to_pylist()]
        read = read_column(file, [(0, [cell]) for cell in cells], 0, name, separator, "Correct it.")
        if words := [each for each in read if isinstance(each, str)]:
            word = min(words, key=lambda each: each[:1].isdigit())
            raise CommandError(f"{file}: {word!r} in `{name}` is not a number.") from None
        numbers = np.array(read, float)[encoded.indices]
    if np.isinf(numbers).any():
        raise CommandError(f"{file}: `{name}` has an infinite number.")
    return numbers
