"""Turn logged entries and late conversions into the archive's rows."""

from collections.abc import Callable, Sequence
from itertools import chain, repeat
from operator import is_
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
from msgspec.structs import astuple

from rankvane.arrays import Ints
from rankvane.records.log import INTERLEAVED, Decision, Entry, Outcomes, unpack_ids, unpack_late
from rankvane.records.surface import Surface
from rankvane.store.archive.features import archived_features, sparse_column
from rankvane.store.archive.schema import CONVERSIONS, DECISIONS, REWARD
from rankvane.store.log.clock import Clock

# The ids of an entry's first so many decisions.
Signer = Callable[[str, int], list[str]]


def decision_rows(settled: Sequence[tuple[Entry, Outcomes]], surface: Surface, sign: Signer) -> pa.Table:
    entries = [entry for entry, _ in settled]
    counts = np.array([len(entry.decisions) for entry in entries])
    decisions = [astuple(decision) for entry in entries for decision in entry.decisions]
    own = dict(zip(Decision.__struct_fields__, zip(*decisions, strict=True), strict=True))
    sizes, shown_counts = np.array(own["size"]), np.array(own["shown_count"])

    def by_entry(values: Sequence[object], name: str) -> pa.Array:
        return pa.array(values, DECISIONS.field(name).type).take(np.arange(len(entries)).repeat(counts))

    def joined(name: str, dtype: type) -> Any:
        return np.frombuffer(b"".join([getattr(entry, name) for entry in entries]), dtype)

    # The same list of candidates comes again and again, and is unpacked once.
    distinct: dict[bytes, int] = {}
    which = np.array([distinct.setdefault(listing.packed_ids, len(distinct)) for listing in own["listing"]])
    lists = pa.array(list(map(unpack_ids, distinct)), pa.list_(pa.string()))
    starts, shown = lists.offsets.to_numpy()[which], joined("shown", np.int16)
    results = _lists(lists.values.take(starts.repeat(shown_counts) + shown), shown_counts)
    offsets = np.array([listing.offset for listing in own["listing"]], np.int32)
    experiments, arms = zip(*(_experiment_and_arm(entry, surface) for entry in entries), strict=True)
    features, redrawable = zip(*map(archived_features, entries), strict=True)
    names, values, texts, sparse = zip(*chain.from_iterable(features), strict=True)
    columns = {
        "decision_id": list(chain.from_iterable(sign(str(o.entry), len(e.decisions)) for e, o in settled)),
        "time": by_entry([outcomes.wall_ms for _, outcomes in settled], "time"),
        **{name: own[name] for name in ("request_id", "query", "region", "values", "holdout", "seed")},
        **{name: [each.hex() or None for each in own[name]] for name in ("user", "session")},
        "context": [each and msgspec.json.encode(each) for each in (each or None for each in own["context"])],
        "offset": offsets,
        "candidates": lists.take(which),
        "pinned": [each and list(each) for each in own["pins"]],
        "results": results,
        "result_indexes": _lists(shown, shown_counts),
        "rewards": _rewards(settled, counts, results, offsets, surface),
        "feature_names": names,
        "feature_values": values,
        "feature_texts": texts,
        "sparse_features": sparse_column(sparse),
        "holdout_share": by_entry([entry.holdout for entry in entries], "holdout_share"),
        "experiment": by_entry(experiments, "experiment"),
        "arm": by_entry(arms, "arm"),
        "portfolio_policy": by_entry([entry.arm and entry.arm.name for entry in entries], "portfolio_policy"),
        "policy": by_entry([msgspec.json.encode(entry.policy) for entry in entries], "policy"),
        "redrawable": by_entry(redrawable, "redrawable"),
        "location": _lists(joined("location", np.float32), sizes),
        "spread": _lists(joined("spread", np.float32), sizes),
        "worth": _lists(
            joined("multiplier", np.float32), sizes * np.repeat([bool(e.multiplier) for e in entries], counts)
        ),
        "experience": joined("experience", np.float32),
    }
    # Most optional columns are empty throughout, which is quicker to say than to convert.
    for name, column in columns.items():
        if isinstance(column, list | tuple) and all(map(is_, column, repeat(None))):
            columns[name] = pa.nulls(len(column), DECISIONS.field(name).type)
    rows = pa.table(columns, DECISIONS)
    return rows.filter(~np.array(own["erased"])) if any(own["erased"]) else rows


def conversion_rows(packed: Sequence[bytes], surface: Surface, sign: Signer, clock: Clock) -> tuple[pa.Table, Ints]:
    """Return the rows of late conversions, and the time of each one's decision."""
    late = list(map(unpack_late, packed))
    columns = {
        "decision_id": [sign(str(each.entry), each.place + 1)[-1] for each in late],
        "time": [clock.to_wall(each.time_ms) for each in late],
        "position": [each.position + 1 for each in late],
        "type": [surface.slots[each.slot] for each in late],
        "value": [each.value for each in late],
    }
    return pa.table(columns, CONVERSIONS), np.array([clock.to_wall(each.entry.ms) for each in late])


def _lists(values: Any, sizes: Ints) -> pa.Array:
    return pa.ListArray.from_arrays(np.append(0, sizes.cumsum()).astype(np.int32), values)


def _rewards(
    settled: Sequence[tuple[Entry, Outcomes]], counts: Ints, results: pa.Array, offsets: Ints, surface: Surface
) -> pa.Array:
    """Return the rewards that came within the click window. The rest are in the other table."""
    found = [
        (first + place, details.position, slot, np.nan if details.value is None else details.value)
        for first, (_, outcomes) in zip((counts.cumsum() - counts).tolist(), settled, strict=True)
        if outcomes.events
        for (place, _, slot), details in zip(outcomes.events, outcomes.details(), strict=True)
        if not details.late
    ]
    table = np.array(sorted(found), float).reshape(-1, 4)
    rows, positions, slots = table[:, :3].astype(np.int32).T
    documents = results.values.take(results.offsets.to_numpy()[rows] + positions - offsets[rows])
    kinds, values = pa.array(surface.slots).take(slots), pa.array(table[:, 3], from_pandas=True)
    fields = documents, pa.array(positions + 1), kinds, values
    return _lists(pa.StructArray.from_arrays(fields, fields=list(REWARD)), np.bincount(rows, minlength=len(offsets)))


def _experiment_and_arm(entry: Entry, surface: Surface) -> tuple[str | None, str | None]:
    for experiment in surface.experiments:
        if entry.trial and entry.trial.number == experiment.number and entry.trial.arm >= INTERLEAVED:
            arm = entry.trial.arm
            return experiment.name, None if arm == INTERLEAVED else list(experiment.settings.arms)[arm]
    return None, None
