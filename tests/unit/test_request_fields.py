"""Where each field of a search goes. A new field fails here until it is listed, and reaches every place it should."""

from typing import Any, NamedTuple

import msgspec
import pytest

from rankvane.client import SelectOptions
from rankvane.contract.messages import SelectRequest
from rankvane.store.archive.rows import decision_rows
from tests.support.simulated import offline


class Hashed:
    """Equals any keyed hash, as bytes or in hex."""

    def __eq__(self, stored):
        return len(bytes.fromhex(stored) if isinstance(stored, str) else stored) == 8


class Field(NamedTuple):
    sent: Any
    logged: Any
    archived: Any


# Each has the same name in `SelectRequest`, `SelectOptions`, `Decision` and the archive.
PASSED_THROUGH = {
    "query": Field("Red Shoes", "red shoes", "red shoes"),
    "user": Field("ann", Hashed(), Hashed()),
    "session": Field("visit", Hashed(), Hashed()),
    "region": Field("fr", "fr", "fr"),
    "context": Field({"device": "phone"}, {"device": "phone"}, '{"device":"phone"}'),
    "offset": Field(10, 10, 10),
    "request_id": Field(7, "7", "7"),
}
# These shape the answer, and are not stored as they were sent.
CONSUMED = {"candidates", "k", "surface", "rankings", "pinned", "learn", "explain"}


def test_every_field_is_listed():
    assert sorted(SelectRequest.__struct_fields__) == sorted([*PASSED_THROUGH, *CONSUMED])


def test_the_client_offers_every_field():
    assert {"candidates", *SelectOptions.__annotations__} == {*PASSED_THROUGH, *CONSUMED}


@pytest.mark.parametrize(("name", "field"), PASSED_THROUGH.items(), ids=PASSED_THROUGH)
def test_a_field_reaches_the_log_and_the_archive(name, field):
    simulated = offline("thompson")
    simulated.settled = []
    simulated.select([msgspec.convert({"candidates": ["a"], name: field.sent}, SelectRequest)], 0)
    simulated.select([], 1)
    [(entry, _)] = simulated.settled
    assert getattr(entry.decisions[0], name) == field.logged
    [row] = decision_rows(simulated.settled, simulated.surface, lambda entry, count: [entry] * count).to_pylist()
    assert row[name] == field.archived
