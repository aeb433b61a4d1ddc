"""The archive's two tables. Within one version, columns are only ever added."""

import pyarrow as pa

VERSION = 2
VERSION_KEY, SETTINGS_KEY = b"rankvane.version", b"rankvane.settings"

_TIME = pa.timestamp("ms", "UTC")
_TEXTS, _NUMBERS = pa.list_(pa.string()), pa.list_(pa.float32())
REWARD = pa.struct(
    [("document", pa.string()), ("position", pa.int32()), ("type", pa.string()), ("value", pa.float64())]
)
SPARSE_FEATURE = pa.struct([("candidate", pa.int16()), ("name", pa.string()), ("value", pa.float32())])

DECISIONS = pa.schema(
    {
        "decision_id": pa.string(),
        "time": _TIME,
        "request_id": pa.string(),
        "user": pa.string(),
        "session": pa.string(),
        "query": pa.string(),
        "region": pa.string(),
        "context": pa.string(),
        "offset": pa.int32(),
        "candidates": _TEXTS,
        "values": _NUMBERS,
        "pinned": pa.list_(pa.int16()),
        "results": _TEXTS,
        "result_indexes": pa.list_(pa.int16()),
        "rewards": pa.list_(REWARD),
        "feature_names": _TEXTS,
        "feature_values": _NUMBERS,
        "feature_texts": pa.string(),
        "holdout": pa.bool_(),
        "holdout_share": pa.float64(),
        "experiment": pa.string(),
        "arm": pa.string(),
        "portfolio_policy": pa.string(),
        "policy": pa.string(),
        "redrawable": pa.bool_(),
        "seed": pa.uint64(),
        "location": _NUMBERS,
        "spread": _NUMBERS,
        "worth": _NUMBERS,
        "experience": pa.float32(),
        "sparse_features": pa.list_(SPARSE_FEATURE),
    }
)
CONVERSIONS = pa.schema(
    {"decision_id": pa.string(), "time": _TIME, "position": pa.int32(), "type": pa.string(), "value": pa.float64()}
)
