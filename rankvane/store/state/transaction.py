"""What the learner writes in a shard, together with its place in the log."""

from collections.abc import Mapping, Sequence
from itertools import chain

from rankvane.arrays import Floats, Keys, Records
from rankvane.event_detector.signals import History
from rankvane.models.registry import MODELS
from rankvane.models.state import QUERIES
from rankvane.records.log import CREDITED_FIELD, ConversionIndex, Credited, EntryId, encode
from rankvane.records.packing import codec, pack_arrays
from rankvane.records.surface import Surface
from rankvane.store.charts import KEPT_BUSIEST, KEPT_READINGS
from rankvane.store.keys import ShardKeys
from rankvane.store.log.reader import Logged
from rankvane.store.state.events import pack_history
from rankvane.store.state.experiment_results import Results
from rankvane.store.state.fenced import FencedTransaction
from rankvane.store.state.models import RedisState
from rankvane.store.state.outbox import Handover, Taken
from rankvane.store.state.progress import TAKEN_TO, TRAFFIC, ShardProgress
from rankvane.store.state.reader import ShardReader


class Transaction(FencedTransaction):
    """Gathers all the writes of one step of the learner."""

    def __init__(self, reader: ShardReader, progress: ShardProgress) -> None:
        super().__init__(reader, progress, reader.learner, ("turn", progress.turn))

    def store(self, state: RedisState) -> None:
        """Write what the models have put, and keep the order in which queries are dropped up to date."""
        keys, now = self._keys, str(self._progress.now_ms)
        for name, origin in state.copies.items():
            self._write("COPY", origin, name, "REPLACE")
        for key, values in state.writes.items():
            kept = {name: value for name, value in values.items() if value is not None}
            self._write_each(("HSET", keys.prefix + key), list(chain.from_iterable(kept.items())))
            self._write_each(("HDEL", keys.prefix + key), list(values.keys() - kept.keys()))
            if key == QUERIES:
                for index, names in (keys.once, kept.keys() & state.rare), (keys.repeated, kept.keys() - state.rare):
                    self._write_each(("ZADD", index), [each for name in names for each in (now, name)])
                self._write_each(("ZREM", keys.once), list(values.keys() - state.rare))
                self._write_each(("ZREM", keys.repeated), list(values.keys() - kept.keys()))

    def store_signals(self, history: History | None, readings: Sequence[Records]) -> None:
        if history:
            self._write("SET", self._keys.signals, pack_history(history))
        for bucket in readings:
            self._write("RPUSH", self._keys.readings, codec.compress(bucket.tobytes()))
            self._write("LTRIM", self._keys.readings, -KEPT_READINGS, -1)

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
        """Copy what spans all queries, from a surface to an arm state or back."""
        state = RedisState(self._client, surface)
        for model in MODELS.values():
            model.copy(state, surface, RedisState(self._client, origin), origin)
        self.store(state)

    def hand_over(self, handover: Handover) -> None:
        after_ms = self._progress.settled_to.ms
        self._write("XADD", self._keys.outbox, "*", "after_ms", after_ms, "handover", encode(handover))

    def mark_taken(self, taken: Taken) -> None:
        if taken.damaged:
            self._write("HINCRBY", self._keys.progress, "damaged", taken.damaged)
        for shard, cursor in taken.cursors.items():
            self._write("HSET", self._keys.progress, f"{TAKEN_TO}{shard}", str(cursor))

    def mark_adopted(self, arm_state: ShardKeys, cursor: int) -> None:
        self._write("HSET", arm_state.progress, "adopted_to", cursor)

    def retire(self, experiment: int, arm_states: Mapping[str, ShardProgress], keep_results: bool) -> None:
        """Delete an experiment's people and arm states, and add their traffic to the surface's totals."""
        self._write("UNLINK", f"{self._keys.people}{experiment}")
        self._write("HSET", self._keys.progress, "retired_experiment", experiment)
        if not keep_results:
            self._write("DEL", f"{self._keys.results}{experiment}")
        for arm_state, progress in arm_states.items():
            keys = ShardKeys(arm_state)
            learned = [keys.prefix + key for model in MODELS.values() for key in model.keys]
            self._write("UNLINK", *learned, keys.once, keys.repeated, keys.events, keys.signals, keys.readings)
            self._write("UNLINK", keys.log, keys.progress, keys.conversion_index, keys.commands, keys.outbox)
            self._write("UNLINK", keys.damaged, f"{keys.people}{experiment}")
            for name in TRAFFIC:
                self._write("HINCRBY", self._keys.progress, f"retired_{name}", getattr(progress, name))

    def mark_applied(self, commands: int) -> None:
        self._write("LTRIM", self._keys.commands, commands, -1)

    def mark_read(self, records: int, at_ms: int) -> None:
        self._write("HSET", self._keys.progress, "read", records, "read_ms", at_ms)

    def settle(self, entries: Sequence[Logged], conversion_window_ms: int, hold: bool) -> None:
        """Close the entries' click windows. With `hold` they stay in Redis until the archive has them."""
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
