"""A shard's progress: what has been logged, how far the learner has come, and what it has learned overall."""

from typing import NamedTuple

from rankvane.contract.operator import Backlog
from rankvane.models.counters.prior import PRIOR_FIELD, decode_prior
from rankvane.policies.counters.prior import Prior
from rankvane.records.log import EntryId
from rankvane.records.summary import SUMMARY_FIELD, Summary, decode_summary
from rankvane.store.keys import ShardKeys
from rankvane.store.log.clock import Clock, clock_command
from rankvane.store.redis.client import RedisClient

START = EntryId(0, 0)
MOVE_ERROR = "archive_error"
TAKEN_TO = "taken_to:"
TRAFFIC = "decisions", "clicks", "conversions"


class ArchiveState(NamedTuple):
    """How far a shard has been archived."""

    turn: int
    held: int
    """Settled decisions that wait for it, as do `late` conversions."""
    late: int
    released_to: EntryId
    claimed_to: EntryId | None
    """The end of the next file, fixed before it is written. So is `claimed_late`."""
    claimed_late: int
    archived_late: int
    error: str | None


class ShardProgress(NamedTuple):
    """One reading of a shard's totals and cursors."""

    clock: Clock
    holder: str
    """The learner that has the lease, if any."""
    queries: int
    busiest: int
    commands: int
    """Those of operators that the learner has yet to apply."""
    handovers: int
    """Those that the first shard has yet to take."""
    # Workers write these three.
    decisions: int
    clicks: int
    conversions: int
    # The learner writes the rest.
    retired: tuple[int, ...]
    """The same three, for arm states that are gone."""
    retired_experiment: int
    """The number of the last one that was cleared away."""
    taken_to: dict[int, EntryId]
    """In the first shard, its place in each other's outbox."""
    turn: int
    read: int
    """How many decisions and rewards it has seen. It has seen all that were logged by `read_ms`."""
    read_ms: int
    counted_to: EntryId
    settled_to: EntryId
    settled: int
    stored_prior: bytes | None
    stored_summary: bytes | None
    timeline_turn: int
    damaged: int
    """How many records have been set aside because they could not be decoded."""
    erased_to: EntryId
    """The last erasure that has been carried out in the log. The outbox then ended at `erased_outbox`."""
    erased_outbox: EntryId
    archive: ArchiveState

    @property
    def now_ms(self) -> int:
        return self.clock.now_ms

    @property
    def logged(self) -> int:
        return self.decisions + self.clicks + self.conversions

    def prior(self) -> Prior:
        return decode_prior(self.stored_prior)

    def summary(self) -> Summary:
        return decode_summary(self.stored_summary)

    def backlog(self) -> Backlog:
        lag = self.logged - self.read + self.commands + self.handovers
        lag_s = max(self.now_ms - self.read_ms, 0) / 1000 if lag else 0.0
        unarchived = self.archive.held + self.archive.late
        unsettled = max(self.decisions - self.settled, 0)
        return Backlog(lag, lag_s, unsettled, bool(self.holder), unarchived, self.archive.error, self.damaged)


def read_progress(client: RedisClient, surface: str) -> ShardProgress:
    keys = ShardKeys(surface)
    clock, holder, queries, busiest, commands, handovers, late, flat = client.call(
        clock_command(keys),
        ("GET", keys.lease),
        ("HLEN", keys.queries),
        ("ZCARD", keys.busiest),
        ("LLEN", keys.commands),
        ("XLEN", keys.outbox),
        ("LLEN", keys.late),
        ("HGETALL", keys.progress),
    )
    fields = {name.decode(): value for name, value in zip(flat[::2], flat[1::2], strict=True)}

    def number(name: str) -> int:
        return int(fields.get(name, 0))

    def cursor(name: str) -> EntryId:
        return EntryId.parse(fields[name]) if name in fields else START

    return ShardProgress(
        clock=Clock.parse(clock),
        holder=(holder or b"").decode(),
        queries=queries,
        busiest=busiest,
        commands=commands,
        handovers=handovers,
        decisions=number("decisions"),
        clicks=number("clicks"),
        conversions=number("conversions"),
        retired=tuple(number(f"retired_{name}") for name in TRAFFIC),
        retired_experiment=number("retired_experiment"),
        taken_to={int(name[len(TAKEN_TO) :]): cursor(name) for name in fields if name.startswith(TAKEN_TO)},
        turn=number("turn"),
        read=number("read"),
        read_ms=number("read_ms"),
        counted_to=cursor("counted_to"),
        settled_to=cursor("settled_to"),
        settled=number("settled"),
        stored_prior=fields.get(PRIOR_FIELD),
        stored_summary=fields.get(SUMMARY_FIELD),
        timeline_turn=number("timeline_turn"),
        damaged=number("damaged"),
        erased_to=cursor("erased_to"),
        erased_outbox=cursor("erased_outbox"),
        archive=ArchiveState(
            turn=number("archive_turn"),
            held=number("held"),
            late=late,
            released_to=cursor("released_to"),
            claimed_to=cursor("claimed_to") if "claimed_to" in fields else None,
            claimed_late=number("claimed_late"),
            archived_late=number("archived_late"),
            error=fields.get(MOVE_ERROR, b"").decode() or None,
        ),
    )
