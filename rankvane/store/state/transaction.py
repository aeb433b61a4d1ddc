"""What the learner writes in a shard, together with its place in the log."""

from collections.abc import Mapping, Sequence
from itertools import chain

from msgspec.structs import replace

from rankvane.arrays import Floats, Keys
from rankvane.models.counters.codec import pack_table
from rankvane.policies.counters.table import Table
from rankvane.records.log import CREDITED_FIELD, WEIGHTS_FIELD, ConversionIndex, Credited, EntryId, encode
from rankvane.records.packing import codec, pack_arrays
from rankvane.records.summary import Summary
from rankvane.records.surface import Surface
from rankvane.store import glm
from rankvane.store.changes import Changes
from rankvane.store.keys import ShardKeys
from rankvane.store.log.reader import Logged
from rankvane.store.rankers import PARTS
from rankvane.store.redis.connection import Argument
from rankvane.store.spotlight import KEPT_BUSIEST, KEPT_READINGS
from rankvane.store.state.events import pack_history
from rankvane.store.state.experiment_results import Results
from rankvane.store.state.fenced import FencedTransaction
from rankvane.store.state.outbox import Handover, Taken
from rankvane.store.state.progress import TAKEN_TO, TRAFFIC, ShardProgress, read_progress
from rankvane.store.state.reader import ShardReader


class Transaction(FencedTransaction):
    def __init__(self, reader: ShardReader, progress: ShardProgress) -> None:
        super().__init__(reader, progress, reader.learner, ("turn", progress.turn))

    def store(self, changes: Changes, summary: Summary) -> None:
        keys = self._keys
        self._write("HSET", keys.progress, "summary", encode(summary))
        if changes.prior:
            self._write("HSET", keys.progress, "prior", encode(changes.prior))
        if changes.allocation:
            self._write("HSET", keys.progress, "allocation", encode(changes.allocation))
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
            self._write("HSET", keys.progress, "glm_turn", self._progress.turn)
            self._write(
                "HSET", keys.progress, "trained_ms", self._progress.now_ms, "trained_bytes", sum(map(len, stored))
            )

    def rewrite_query(self, key: int, packed: bytes | None) -> None:
        keys = self._keys
        self._write("ZREM", keys.once, key)
        if packed:
            self._write("HSET", keys.queries, key, packed)
            self._write("ZADD", keys.repeated, self._progress.now_ms, key)
        else:
            self.drop_queries(keys.repeated, [b"%d" % key])

    def _store_queries(self, table: Table) -> None:
        keys, now = self._keys, str(self._progress.now_ms)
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

    def drop_queries(self, index: str, query_keys: Sequence[bytes]) -> None:
        self._write_each(("HDEL", self._keys.queries), query_keys)
        self._write_each(("ZREM", index), query_keys)

    def count_busiest(self, searches: Mapping[str, int]) -> None:
        for query, count in searches.items():
            self._write("ZINCRBY", self._keys.busiest, count, query)
        # Trimming seldom gives a newcomer the time to climb.
        if self._progress.busiest > 2 * KEPT_BUSIEST:
            self._write("ZREMRANGEBYRANK", self._keys.busiest, 0, -KEPT_BUSIEST - 1)

    def fade_busiest(self, days: int) -> None:
        self._write("ZUNIONSTORE", self._keys.busiest, 1, self._keys.busiest, "WEIGHTS", 0.5**days)
        self._write("ZREMRANGEBYSCORE", self._keys.busiest, 0, "(1")

    def mark_counted(self, until: EntryId, rewards: Sequence[bytes]) -> None:
        self._write("HSET", self._keys.progress, "counted_to", str(until))
        self._write_each(("ZREM", self._keys.pending), rewards)

    def store_results(self, writer: str, experiment: int, results: Results, people: Keys, rows: Floats) -> None:
        self._write("HSET", f"{self._keys.results}{experiment}", writer, pack_arrays(results))
        pairs = zip(people.tolist(), rows.view(f"V{8 * rows.shape[1]}").ravel().tolist(), strict=True)
        self._write_each(("HSET", f"{self._keys.people}{experiment}"), list(chain.from_iterable(pairs)))

    def keep_credited(self, entry: EntryId, credited: Credited) -> None:
        self._write("HSET", f"{self._keys.rewards}{entry}", CREDITED_FIELD, encode(credited))

    def copy_models(self, origin: Surface, surface: Surface) -> None:
        """What spans all queries, between a surface and one of its lanes."""
        client, source = self._client, ShardKeys(origin.name)
        progress, glm_turn = read_progress(client, origin.name), client.one("HGET", source.progress, "glm_turn")
        if progress.stored_prior:
            self._write("HSET", self._keys.progress, "prior", progress.stored_prior)
        if (
            progress.allocation
            and progress.allocation.epoch == origin.lift_epoch
            and origin.settings.policy == surface.settings.policy
        ):
            summary = replace(
                self._progress.summary(), portfolio=progress.summary().portfolio, portfolio_epoch=surface.lift_epoch
            )
            self.store(Changes(allocation=replace(progress.allocation, epoch=surface.lift_epoch)), summary)
        for field in (f"{key}:{part}" for key in surface.rankers for part in PARTS):
            if stored := client.one("HGET", source.rankers, field):
                self._write("HSET", self._keys.rankers, field, stored)
        if glm_turn:
            self._write("COPY", source.glm, self._keys.glm, "REPLACE")
            self._write("HSET", self._keys.progress, "glm_turn", self._progress.turn)

    def hand_over(self, handover: Handover) -> None:
        self._write(
            "XADD", self._keys.outbox, "*", "after_ms", self._progress.settled_to.ms, "handover", encode(handover)
        )

    def mark_taken(self, taken: Taken) -> None:
        if taken.damaged:
            self._write("HINCRBY", self._keys.progress, "damaged", taken.damaged)
        for shard, cursor in taken.cursors.items():
            self._write("HSET", self._keys.progress, f"{TAKEN_TO}{shard}", str(cursor))

    def mark_adopted(self, arm_state: ShardKeys, cursor: int) -> None:
        self._write("HSET", arm_state.progress, "adopted_to", cursor)

    def retire(self, experiment: int, arm_states: Mapping[str, ShardProgress], keep_results: bool) -> None:
        self._write("UNLINK", f"{self._keys.people}{experiment}")
        self._write("HSET", self._keys.progress, "retired_experiment", experiment)
        if not keep_results:
            self._write("DEL", f"{self._keys.results}{experiment}")
        for arm_state, progress in arm_states.items():
            keys = ShardKeys(arm_state)
            state = (
                keys.queries,
                keys.once,
                keys.repeated,
                keys.glm,
                keys.rankers,
                keys.events,
                keys.signals,
                keys.readings,
                keys.commands,
                keys.outbox,
                keys.damaged,
            )
            self._write("UNLINK", keys.log, keys.progress, keys.conversion_index, f"{keys.people}{experiment}", *state)
            for name in TRAFFIC:
                self._write("HINCRBY", self._keys.progress, f"retired_{name}", getattr(progress, name))

    def mark_applied(self, commands: int) -> None:
        self._write("LTRIM", self._keys.commands, commands, -1)

    def mark_read(self, records: int, at_ms: int) -> None:
        self._write("HSET", self._keys.progress, "read", records, "read_ms", at_ms)

    def settle(self, entries: Sequence[Logged], conversion_window_ms: int, hold: bool) -> None:
        """With `hold` they stay in Redis until the archive has them."""
        keys, decisions = self._keys, sum(entry.decisions for entry in entries)
        self._write_each(("DEL",), [f"{keys.impression_index}{entry.id}" for entry in entries])
        self._write("HSET", keys.progress, "settled_to", str(entries[-1].id))
        self._write("HINCRBY", keys.progress, "settled", decisions)
        if hold:
            self._write("HINCRBY", keys.progress, "held", decisions)
        else:
            self.release(entries, conversion_window_ms)

    def drop_conversion_indexes(self, oldest: Sequence[ConversionIndex]) -> None:
        self._write_each(("DEL",), [f"{self._keys.rewards}{entry}" for each in oldest for entry in each.entries])
        self._write("LTRIM", self._keys.conversion_index, len(oldest), -1)
