"""Read a click log into the arrays that `rankvane simulate` fits its users to."""

import sys
from pathlib import Path

import numpy as np

from rankvane.arrays import text_keys
from rankvane.cli.log_options import LogOptions
from rankvane.core.hashing import normal_query
from rankvane.errors import CommandError
from rankvane.evaluation.slates import padded
from rankvane.simulation.fitted.world import LoggedPages
from rankvane.tabular.tables import read_lines


def is_click_log(location: str) -> bool:
    """Tell whether this is an archive or a file of JSON, and so neither a labelled table nor judged queries."""
    path = Path(location)
    if path.is_dir():
        return any(path.rglob("*.parquet"))
    if "://" in location or path.name.lower().removesuffix(".gz").endswith((".parquet", ".jsonl", ".json")):
        return True
    return next(filter(str.strip, read_lines(path)), "").lstrip().startswith("{")


def read_pages(location: str, depth: int, surface: str | None = None) -> LoggedPages:
    """Read the top `depth` results of each logged search that shows them from the first position down."""
    log = LogOptions(surface=surface).open(location, ["click"])
    numbers: dict[str, int] = {}
    parts = []
    for batch in log.batches():
        whole = ((batch.positions == np.arange(batch.shown.shape[1])) | (batch.shown < 0)).all(axis=1)
        kept = ((batch.shown >= 0) & whole[:, None])[:, :depth]
        asked = np.array([numbers.setdefault(normal_query(each), len(numbers)) for each in batch.queries])
        asked = np.broadcast_to(asked[batch.query], len(batch))
        documents = batch.at_shown(text_keys(batch.names)[batch.candidates])[:, :depth]
        clicked = batch.reward("click")[:, :depth] > 0
        parts.append((documents[kept], clicked[kept], asked[kept[:, 0]], kept.sum(axis=1)[kept[:, 0]]))
    if not any((part[-1] > 1).any() for part in parts):
        raise CommandError(f"{location} has no first page of two results or more. Log each search whole, on one line.")
    documents, clicked, queries, sizes = map(np.concatenate, zip(*parts, strict=True))
    if not clicked.any():
        raise CommandError(f"{location} has no click in the top {depth} of a first page, so no users can be fitted.")
    if left_out := log.rows - len(sizes):
        print(f"{left_out:,} searches do not show a whole first page, and are left out.", file=sys.stderr)
    _, pairs = np.unique(
        queries.repeat(sizes) << 32 | np.unique(documents, return_inverse=True)[1], return_inverse=True
    )
    return LoggedPages(padded(pairs, sizes, -1), padded(clicked, sizes, False), queries)
