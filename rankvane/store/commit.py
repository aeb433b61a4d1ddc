"""What the learner writes in a shard, together with its place in the log."""

from collections.abc import Mapping, Sequence
from itertools import chain

from msgspec.structs import replace

from rankvane.arrays import Floats, Keys
from rankvane.policies.counters.table import Table
from rankvane.store import glm
from rankvane.store.books import TAKEN_TO, TRAFFIC, Books, read_books
from rankvane.store.changes import Changes
from rankvane.store.counters import pack_table
from rankvane.store.entries import Logged
from rankvane.store.events import pack_history
from rankvane.store.keys import ShardKeys
from rankvane.store.ledger import Ledger
from rankvane.store.node import Argument
from rankvane.store.outbox import Handover, Taken
from rankvane.store.packing import codec, pack_arrays
from rankvane.store.rankers import PARTS
from rankvane.store.records import CREDITED_FIELD, WEIGHTS_FIELD, Credited, EntryId, Receipts, encode
from rankvane.store.results import Results
from rankvane.store.spotlight import KEPT_BUSIEST, KEPT_READINGS
from rankvane.store.summary import Summary
from rankvane.store.surface import Surface
from rankvane.store.writes import Writes


class Commit(Writes):
    def __init__(self, ledger: Ledger, books: Books) -> None:
        super().__init__(ledger, books, ledger.learner, ("turn", books.turn))

    def store(self, changes: Changes, summary: Summary) -> None:
        keys = self._keys
        self._write("HSET", keys.books, "summary", encode(summary))
        if changes.prior:
            self._write("HSET", keys.books, "prior", encode(changes.prior))
        if changes.allocation:
            self._write("HSET", keys.books, "allocation", encode(changes.allocation))
        for key, packed in changes.rewritten.items():
            self.rewrite_query(key, packed)
        for number, event in changes.events.items():
            self._write(*(("HSET", keys.events, number, encode(event)) if event else ("HDEL", keys.events, number)))
        for name, state in changes.rankers.items():
            for part, value in zip(PARTS, state or [None] * len(PARTS), strict=True):
                if not state:
                    self._write("HDEL", keys.rankers, f"{name}:{part}")
                elif value is not None:
                    self._write("HSET", keys.rankers, f"{name}:{part}", pack_arrays(value))
        if changes.history:
            self._write("SET", keys.signals, pack_history(changes.history))
        for readings in changes.readings:
            self._write("RPUSH", keys.readings, codec.compress(readings.tobytes()))
            self._write("LTRIM", keys.readings, -KEPT_READINGS, -1)
        if changes.table:
            self._store_queries(changes.table)
        for entry, weights in changes.weights.items():
            self._write("HSET", f"{keys.rewards}{entry}", WEIGHTS_FIELD, weights)
        if changes.glm:
            model, memory, documents, evidence, dropped = changes.glm
            stored = pack_arrays(model), pack_arrays(memory), *glm.pack_evidence(evidence)
            pairs = zip(["model", "memory", *documents.tolist()], stored, strict=True)
            self._write_each(("HSET", keys.glm), list(chain.from_iterable(pairs)))
            self._write_each(("HDEL", keys.glm), dropped.tolist())
            self._write("HSET", keys.books, "glm_turn", self._books.turn)
            self._write("HSET", keys.books, "trained_ms", self._books.now_ms, "trained_bytes", sum(map(len, stored)))

    def rewrite_query(self, key: int, packed: bytes | None) -> None:
        keys = self._keys
        self._write("ZREM", keys.once, key)
        if packed:
            self._write("HSET", keys.queries, key, packed)
            self._write("ZADD", keys.repeated, self._books.now_ms, key)
        else:
            self.forget_queries(keys.repeated, [b"%d" % key])

    def _store_queries(self, table: Table) -> None:
        keys, now = self._keys, str(self._books.now_ms)
        fields: list[Argument] = []
        once: list[Argument] = []
        repeated: list[Argument] = []
        headers = table.queries[["key", "searches", "restarts"]].tolist()
        for (key, searches, restarts), packed in zip(headers, pack_table(table), strict=True):
            # A late reward does not bring a forgotten query back.
            if searches:
                name = b"%d" % key
                fields += (name, packed)
                (once if searches < 2 and not restarts else repeated).extend((now, name))
        self._write_each(("HSET", keys.queries), fields)
        self._write_each(("ZADD", keys.once), once)
        self._write_each(("ZADD", keys.repeated), repeated)
        self._write_each(("ZREM", keys.once), repeated[1::2])

    def forget_queries(self, index: str, query_keys: Sequence[bytes]) -> None:
        self._write_each(("HDEL", self._keys.queries), query_keys)
        self._write_each(("ZREM", index), query_keys)

    def count_busiest(self, searches: Mapping[str, int]) -> None:
        for query, count in searches.items():
            self._write("ZINCRBY", self._keys.busiest, count, query)
        # Trimming seldom gives a newcomer the time to climb.
        if self._books.busiest > 2 * KEPT_BUSIEST:
            self._write("ZREMRANGEBYRANK", self._keys.busiest, 0, -KEPT_BUSIEST - 1)

    def fade_busiest(self, days: int) -> None:
        self._write("ZUNIONSTORE", self._keys.busiest, 1, self._keys.busiest, "WEIGHTS", 0.5**days)
        self._write("ZREMRANGEBYSCORE", self._keys.busiest, 0, "(1")

    def mark_counted(self, until: EntryId, rewards: Sequence[bytes]) -> None:
        self._write("HSET", self._keys.books, "counted_to", str(until))
        self._write_each(("ZREM", self._keys.pending), rewards)

    def store_results(self, writer: str, experiment: int, results: Results, people: Keys, rows: Floats) -> None:
        self._write("HSET", f"{self._keys.results}{experiment}", writer, pack_arrays(results))
        pairs = zip(people.tolist(), rows.view(f"V{8 * rows.shape[1]}").ravel().tolist(), strict=True)
        self._write_each(("HSET", f"{self._keys.people}{experiment}"), list(chain.from_iterable(pairs)))

    def keep_credited(self, entry: EntryId, credited: Credited) -> None:
        self._write("HSET", f"{self._keys.rewards}{entry}", CREDITED_FIELD, encode(credited))

    def copy_models(self, origin: Surface, surface: Surface) -> None:
        """What spans all queries, between a surface and one of its lanes."""
        link, source = self._link, ShardKeys(origin.name)
        books, glm_turn = read_books(link, origin.name), link.one("HGET", source.books, "glm_turn")
        if books.stored_prior:
            self._write("HSET", self._keys.books, "prior", books.stored_prior)
        if (
            books.allocation
            and books.allocation.epoch == origin.lift_epoch
            and origin.settings.policy == surface.settings.policy
        ):
            summary = replace(
                self._books.summary(), portfolio=books.summary().portfolio, portfolio_epoch=surface.lift_epoch
            )
            self.store(Changes(allocation=replace(books.allocation, epoch=surface.lift_epoch)), summary)
        for field in (f"{key}:{part}" for key in surface.rankers for part in PARTS):
            if stored := link.one("HGET", source.rankers, field):
                self._write("HSET", self._keys.rankers, field, stored)
        if glm_turn:
            self._write("COPY", source.glm, self._keys.glm, "REPLACE")
            self._write("HSET", self._keys.books, "glm_turn", self._books.turn)

    def hand_over(self, handover: Handover) -> None:
        self._write("XADD", self._keys.outbox, "*", "after_ms", self._books.settled_to.ms, "handover", encode(handover))

    def mark_taken(self, taken: Taken) -> None:
        if taken.damaged:
            self._write("HINCRBY", self._keys.books, "damaged", taken.damaged)
        for shard, cursor in taken.cursors.items():
            self._write("HSET", self._keys.books, f"{TAKEN_TO}{shard}", str(cursor))

    def mark_adopted(self, lane: ShardKeys, cursor: int) -> None:
        self._write("HSET", lane.books, "adopted_to", cursor)

    def retire(self, experiment: int, lanes: Mapping[str, Books], keep_results: bool) -> None:
        self._write("UNLINK", f"{self._keys.people}{experiment}")
        self._write("HSET", self._keys.books, "retired_experiment", experiment)
        if not keep_results:
            self._write("DEL", f"{self._keys.results}{experiment}")
        for lane, books in lanes.items():
            keys = ShardKeys(lane)
            state = (
                keys.queries,
                keys.once,
                keys.repeated,
                keys.glm,
                keys.rankers,
                keys.events,
                keys.signals,
                keys.readings,
                keys.orders,
                keys.outbox,
                keys.damaged,
            )
            self._write("UNLINK", keys.log, keys.books, keys.receipts, f"{keys.people}{experiment}", *state)
            for name in TRAFFIC:
                self._write("HINCRBY", self._keys.books, f"retired_{name}", getattr(books, name))

    def mark_obeyed(self, orders: int) -> None:
        self._write("LTRIM", self._keys.orders, orders, -1)

    def mark_read(self, records: int, at_ms: int) -> None:
        self._write("HSET", self._keys.books, "read", records, "read_ms", at_ms)

    def settle(self, entries: Sequence[Logged], conversion_window_ms: int, hold: bool) -> None:
        """With `hold` they stay in Redis until the archive has them."""
        keys, decisions = self._keys, sum(entry.decisions for entry in entries)
        self._write_each(("DEL",), [f"{keys.tickets}{entry.id}" for entry in entries])
        self._write("HSET", keys.books, "settled_to", str(entries[-1].id))
        self._write("HINCRBY", keys.books, "settled", decisions)
        if hold:
            self._write("HINCRBY", keys.books, "held", decisions)
        else:
            self.release(entries, conversion_window_ms)

    def drop_receipts(self, oldest: Sequence[Receipts]) -> None:
        self._write_each(("DEL",), [f"{self._keys.rewards}{entry}" for each in oldest for entry in each.entries])
        self._write("LTRIM", self._keys.receipts, len(oldest), -1)
