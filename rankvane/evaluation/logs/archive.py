"""Read Rankvane's own archive."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from rankvane.arrays import Floats, Ints, Records, text_keys, within_runs
from rankvane.contract.settings import Settings
from rankvane.draws import Draws
from rankvane.errors import CommandError
from rankvane.evaluation.slates import Grouping, Log, Logging, Slates, padded
from rankvane.models.registry import model_of
from rankvane.policies.base import Prediction
from rankvane.policies.rankers.sparse import SparseNumbers
from rankvane.policies.registry import SinglePolicy
from rankvane.store.archive.files import Archive, DamagedFile, reading
from rankvane.store.archive.schema import CONVERSIONS, DECISIONS, SETTINGS_KEY

log = logging.getLogger(__name__)

_PLACE = re.compile(r"/decisions(/surface=([^/]+)(/day=[^/]+(/[^/]+)?)?)?$")
_COLUMNS = (
    *("decision_id", "user", "session", "query", "offset", "candidates", "pinned", "result_indexes", "rewards"),
    *("holdout", "holdout_share", "policy", "redrawable", "location", "spread", "worth", "experience"),
)
_BATCH_BYTES = 16 << 20


def read_archive(location: str, surface: str | None, since: str, until: str, features: bool) -> Log:
    """Open an archive, given as itself, as its data folder, or as any folder or file of its decisions."""
    archive = Archive(location)
    whole = archive.root
    if inside := _PLACE.search(whole):
        archive.root = whole[: inside.start()]
    elif not archive.paths("decisions"):
        archive.root += "/archive"
    paths = [path for path in archive.paths("decisions") if f"{path}/".startswith(f"{whole}/")]
    surfaces = sorted({_part(path, "surface") for path in paths})
    if not surfaces:
        raise CommandError(f"{location} has no archived decisions. They get there soon after their click window.")
    surface = surface or (surfaces[0] if len(surfaces) == 1 else None)
    paths = [path for path in paths if _part(path, "surface") == surface and since <= _part(path, "day") <= until]
    if not paths:
        raise CommandError(f"{location} has the surfaces {', '.join(surfaces)}. Pass --surface, and days that it has.")
    rows, stored, damaged = 0, b"", set[str]()
    for path in paths:
        with _skipping_damage(path, damaged), archive.open(path) as file:
            rows, stored = rows + file.metadata.num_rows, file.schema_arrow.metadata[SETTINGS_KEY]
    if not stored:
        raise CommandError(f"{location} has no file that can be read.")
    settings = msgspec.json.decode(stored, type=Settings)
    metrics = [*settings.rewards, *(f"{kind}:value" for kind in settings.rewards if kind != "click")]
    columns = [*_COLUMNS, *(("feature_names", "feature_values", "sparse_features") if features else ())]
    return Log(partial(_batches, archive, paths, columns, damaged), rows, metrics, True, surface, settings)


@contextmanager
def _skipping_damage(path: str, damaged: set[str]) -> Iterator[None]:
    """Skip a damaged file, and warn of it once however often the log is read."""
    try:
        with reading(path):
            yield
    except DamagedFile as error:
        if path not in damaged:
            log.warning("%s. It is left out.", str(error).rstrip("."))
        damaged.add(path)


def _part(path: str, name: str) -> str:
    return path.rpartition(f"/{name}=")[2].partition("/")[0]


def _batches(
    archive: Archive, paths: list[str], columns: list[str], damaged: set[str], grouping: Grouping
) -> Iterator[Slates]:
    days, conversions = defaultdict(list), archive.paths("conversions", _part(paths[0], "surface"))
    for path in paths:
        days[_part(path, "day")].append(path)
    for day, own in days.items():
        tables = []
        for path in (each for each in conversions if _part(each, "day") == day):
            with _skipping_damage(path, damaged):
                tables.append(archive.read(path).replace_schema_metadata())
        late = pa.concat_tables([CONVERSIONS.empty_table(), *tables])
        for table in _gathered(archive, own, columns, damaged):
            policies = table["policy"].combine_chunks().dictionary_encode().indices.to_numpy()
            kinds = policies * 2 + table["redrawable"].to_numpy()
            sizes, depths = _sizes(table["candidates"]), _sizes(table["result_indexes"])
            depths = np.maximum(depths, _sizes(table["feature_names"])) if "feature_names" in columns else depths
            for some in grouping(sizes, depths, kinds):
                yield _slates(table.take(some), late)


def _gathered(archive: Archive, paths: list[str], columns: list[str], damaged: set[str]) -> Iterator[pa.Table]:
    """Yield the files' rows as tables of about one size, so that small files are read together."""
    waiting: list[pa.RecordBatch] = []
    size = 0
    for path in paths:
        with _skipping_damage(path, damaged), archive.open(path) as file:
            for batch in _record_batches(file, columns):
                waiting.append(batch)
                if (size := size + batch.nbytes) > _BATCH_BYTES:
                    yield pa.Table.from_batches(waiting).combine_chunks()
                    waiting, size = [], 0
    if sum(map(len, waiting)):
        yield pa.Table.from_batches(waiting).combine_chunks()


def _record_batches(file: pq.ParquetFile, columns: list[str]) -> Iterator[pa.RecordBatch]:
    """Yield a file's rows, with nulls for any column that its format did not have."""
    schema, stored = pa.schema(map(DECISIONS.field, columns)), file.schema_arrow.names
    size = sum(file.metadata.row_group(at).total_byte_size for at in range(file.num_row_groups))
    rows = min(_BATCH_BYTES * file.metadata.num_rows // (size + 1) + 1, 10_000)
    for batch in file.iter_batches(rows, columns=[name for name in columns if name in stored]):
        arrays = [batch[each.name] if each.name in stored else pa.nulls(len(batch), each.type) for each in schema]
        yield pa.record_batch(arrays, schema=schema)


def _sizes(lists: Any) -> Ints:
    sizes: Ints = pc.list_value_length(lists).fill_null(0).to_numpy()
    return sizes


def _row_numbers(lists: Any) -> Ints:
    return np.arange(len(lists)).repeat(_sizes(lists))


def _rows(lists: Any, fill: float, width: int | None = None) -> Records:
    return padded(pc.list_flatten(lists).to_numpy(), _sizes(lists), fill, width)


def _slates(table: pa.Table, late: pa.Table) -> Slates:
    ids = pc.list_flatten(table["candidates"]).combine_chunks().dictionary_encode()
    queries = table["query"].combine_chunks().dictionary_encode()
    sizes, offsets = _sizes(table["candidates"]), table["offset"].to_numpy()
    candidates, shown = padded(ids.indices.to_numpy(), sizes, -1), _rows(table["result_indexes"], -1).astype(int)
    width, pinned = candidates.shape[1], None
    if _sizes(table["pinned"]).any():
        pinned = np.zeros(candidates.shape, bool)
        pinned[_row_numbers(table["pinned"]), pc.list_flatten(table["pinned"]).to_numpy()] = True
    people = pc.coalesce(table["user"], table["session"])
    named = people.is_valid().to_numpy()
    policy = msgspec.json.decode(table["policy"][0].as_py(), type=SinglePolicy)
    prediction = Prediction(
        model_of(policy).link or "gamma",
        _rows(table["location"], 0, width),
        _rows(table["spread"], 0, width),
        _rows(table["worth"], 1, width) if _sizes(table["worth"]).any() else None,
        table["experience"].to_numpy()[:, None],
        sizes.tolist(),
        Draws(np.zeros((1, 1), np.uint64), np.zeros((1, 1), np.uint64)),
    )
    holdout = table["holdout"].to_numpy(), table["holdout_share"].to_numpy() * named
    return Slates(
        names=ids.dictionary.to_pylist() or [""],
        candidates=candidates,
        queries=queries.dictionary.to_pylist(),
        query=queries.indices.to_numpy(),
        shown=shown,
        positions=np.arange(shown.shape[1]) + offsets[:, None],
        rewards=_rewards(table, late, offsets, shown.shape),
        people=text_keys(people.fill_null("").to_pylist()) * named,
        logging=Logging(policy, prediction, table["redrawable"][0].as_py(), *holdout),
        offsets=offsets,
        pinned=pinned,
        features=_features(table, width) if "feature_names" in table.column_names else None,
    )


def _rewards(table: pa.Table, late: pa.Table, offsets: Ints, shape: tuple[int, ...]) -> dict[str, Floats]:
    rows = pc.index_in(late["decision_id"], table["decision_id"])
    timely = pa.Table.from_struct_array(pc.list_flatten(table["rewards"]).combine_chunks())
    sources = (_row_numbers(table["rewards"]), timely), (rows.drop_null().to_numpy(), late.filter(rows.is_valid()))
    rewards: defaultdict[str, Floats] = defaultdict(lambda: np.zeros(shape))
    for rows, events in sources:
        places, values = events["position"].to_numpy() - 1 - offsets[rows], events["value"].fill_null(0).to_numpy()
        for kind in events["type"].unique().to_pylist():
            own = pc.equal(events["type"], kind).to_numpy()
            rewards[kind][rows[own], places[own]] = 1
            rewards[f"{kind}:value"][rows[own], places[own]] = values[own]
    return dict(rewards)


def _features(table: pa.Table, width: int) -> SparseNumbers:
    """Each decision has its numbers as a table or as a list, and both are read into one list."""
    listed = pa.Table.from_struct_array(pc.list_flatten(table["sparse_features"]).combine_chunks())
    headings = pc.list_flatten(table["feature_names"])
    names = pa.chunked_array(headings.chunks + listed["name"].chunks, pa.string()).combine_chunks().dictionary_encode()
    of_headings, of_listed = np.split(names.indices.to_numpy(), [len(headings)])
    breadths, cells = _sizes(table["feature_names"]), _sizes(table["feature_values"])
    candidates, places = np.divmod(within_runs(cells), breadths.repeat(cells))
    decisions = np.append(_row_numbers(table["feature_values"]), _row_numbers(table["sparse_features"]))
    rows = decisions * width + np.append(candidates, listed["candidate"].to_numpy())
    columns = np.append(of_headings[(breadths.cumsum() - breadths).repeat(cells) + places], of_listed)
    values = np.append(pc.list_flatten(table["feature_values"]).to_numpy(), listed["value"].to_numpy())
    order = rows.argsort(kind="stable")
    return SparseNumbers(names.dictionary.to_pylist(), rows[order], columns[order], values[order])
