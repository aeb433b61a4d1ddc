"""Everything that is derived from the deployment's secret, for one surface."""

import hmac
from hashlib import blake2b
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from rankvane.folding import fold, fold_case
from rankvane.records.log import EntryId
from rankvane.records.surface import split_name

_SIGNATURE_BYTES = 12


def normal_query(query: str) -> str:
    """Fold a query's case, Unicode form, spaces and invisible characters.

    >>> normal_query("  Cafe\u0301\u00a0 NOIR ") == normal_query("caf\u00e9 noir")
    True
    """
    # Nearly every search comes this way, so it is spared the calls.
    return " ".join(query.casefold().split()) if query.isascii() else fold(query)


class DecisionAddress(NamedTuple):
    """Where a decision is in its shard's log."""

    entry: EntryId
    place: int


class Keyring:
    """Hashes queries and people, and signs decisions' ids."""

    def __init__(self, secret: bytes, name: str) -> None:
        """An arm state differs from its surface only in its signatures, so an id does not give its arm away."""
        surface, arm_state, shard = split_name(name)

        def salt(purpose: bytes) -> int:
            return int.from_bytes(blake2b(surface.encode(), key=secret, person=purpose, digest_size=8).digest())

        self._shard = f"{surface}.{shard}"
        self._query_salt = salt(b"query")
        self._draw_salt = salt(b"draws")
        self._holdout_salt = salt(b"holdout")
        self._user = blake2b(key=secret, person=b"user", digest_size=8)
        self._session = blake2b(key=secret, person=b"session", digest_size=8)
        self._signer = blake2b(key=secret, person=b"decision", salt=arm_state.encode(), digest_size=_SIGNATURE_BYTES)

    def query_key(self, query: str) -> int:
        return xxh3_64_intdigest(query.encode(), self._query_salt)

    def former_key(self, typed: str, query: str) -> int:
        """Return the key that Rankvane 0.1.0 gave a spelling, or zero if it is that of `query`, its normal form."""
        former = fold_case(typed)
        return 0 if former == query else self.query_key(former)

    def user_hash(self, user: str | int | None) -> bytes:
        return b"" if user is None or user == "" else _digest(self._user, str(user))

    def session_hash(self, session: str | int | None) -> bytes:
        return b"" if session is None or session == "" else _digest(self._session, str(session))

    def session_seed(self, session: bytes, query_key: int, offset: int) -> int:
        # With the offset in it, page 2 does not reuse the draws that lost on page 1.
        return xxh3_64_intdigest(session + offset.to_bytes(4), self._draw_salt ^ query_key)

    def bucket_hash(self, person: bytes, salt: int = 0) -> int:
        """Return the lasting 64-bit hash that assigns a person to the holdout, or to an experiment's arm."""
        return xxh3_64_intdigest(person, salt or self._holdout_salt)

    def experiment_salt(self, number: int) -> int:
        return xxh3_64_intdigest(number.to_bytes(8), self._holdout_salt)

    def decision_ids(self, entry: str, count: int) -> list[str]:
        """Return an entry's ids. Each is `surface.shard.entry.place.signature`, safe in a URL and in HTML."""
        addresses = [f"{self._shard}.{entry}.{place}" for place in range(count)]
        return [f"{address}.{_digest(self._signer, address).hex()}" for address in addresses]

    def address_of(self, decision_id: str) -> DecisionAddress | None:
        """Return where a decision is in the log, or None unless this keyring signed its id."""
        address, _, signature = decision_id.rpartition(".")
        if not hmac.compare_digest(signature.encode(), _digest(self._signer, address).hex().encode()):
            return None
        _, entry, place = address.rsplit(".", 2)
        return DecisionAddress(EntryId.parse(entry), int(place))


def origin_of(decision_id: str) -> tuple[str, int]:
    """Return the surface and the shard that an id claims to be from."""
    surface, shard, *_ = *decision_id.rsplit(".", 4), ""
    return surface, int(shard) if shard.isdecimal() else 0


def _digest(keyed: blake2b, text: str) -> bytes:
    hasher = keyed.copy()
    hasher.update(text.encode())
    return hasher.digest()
