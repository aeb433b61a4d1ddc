"""The learner's loop, which takes steps in its share of the shards until it is stopped."""

import logging
import secrets
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from rankvane.learner.jobs.experiments import maintain_experiments
from rankvane.learner.jobs.time_series import TimeSeriesRecorder
from rankvane.learner.leases import Leases
from rankvane.learner.memory import LearnerMemory
from rankvane.learner.retention import MemoryBudget, memory_budget
from rankvane.learner.step import run_step
from rankvane.records.surface import Surface
from rankvane.store.charts import STEPS_S
from rankvane.store.config.deployment import DeploymentView, OlderFormat
from rankvane.store.config.migration import migrate
from rankvane.store.keys import keys_of
from rankvane.store.log.clock import advance_clock
from rankvane.store.log.damage import setting_damage_aside
from rankvane.store.redis.client import RedisClient
from rankvane.store.redis.connection import NodeAddress, StoreUnavailable
from rankvane.store.redis.health import read_all_health
from rankvane.store.state.reader import ShardReader

log = logging.getLogger(__name__)

REDIS_TIMEOUT_S = 5
_PAUSE_PER_WORK = 30
_LEAST_PAUSE_S = 0.05
_LONGEST_PAUSE_S = 0.5
_MAINTAIN_EVERY_S = 0.25


class Learner:
    """Learns from the logs of the shards whose leases it holds."""

    def __init__(self, client: RedisClient, archiving: bool = False) -> None:
        self._client = client
        self._archiving = archiving
        self.name = secrets.token_hex(8)
        self.leases = Leases(client, self.name)
        self._view = DeploymentView(client)
        self._memory = LearnerMemory()
        self._recorders: dict[str, TimeSeriesRecorder] = {}
        self._maintained_at = self._recorded_in = 0.0
        self._waiting_for: type[StoreUnavailable] | None = None

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            started = time.process_time()
            if not self.step():
                # Under load, longer pauses let more searches share each query's read and write.
                stop.wait(min(max(_PAUSE_PER_WORK * (time.process_time() - started), _LEAST_PAUSE_S), _LONGEST_PAUSE_S))

    def step(self) -> bool:
        """Take one step in each of its shards. Return whether any has work left over."""
        failures: list[StoreUnavailable] = []
        try:
            behind = self._round(failures)
        except OlderFormat:
            behind = False
            with suppress(StoreUnavailable):
                migrate(self._client)
        except StoreUnavailable as error:
            behind, failures = False, [error]
        if failures and type(failures[0]) is not self._waiting_for:
            log.warning("The learner is waiting for Redis: %s", failures[0])
        self._waiting_for = type(failures[0]) if failures else None
        return behind

    def _round(self, failures: list[StoreUnavailable]) -> bool:
        health, deployment = read_all_health(self._client), self._view.latest()
        shards, self._memory.secret = deployment.shards, deployment.secret
        addresses = {each.name: self._client.node_of(keys_of(each).progress) for each in shards}
        hosted: dict[NodeAddress, list[Surface]] = {address: [] for address in health}
        for shard in (reachable := [each for each in shards if addresses[each.name] in health]):
            hosted[addresses[shard.name]].append(shard)
        budgets = {address: memory_budget(self._client, health[address], hosted[address]) for address in health}
        maintaining, recording = self._jobs_due()
        behind = False
        for shard in self.leases.claim(reachable):
            try:
                behind |= self._step_shard(shard, budgets[addresses[shard.name]], maintaining)
                if recording and shard.is_first:
                    recorder = self._recorders.pop(shard.name, None) or TimeSeriesRecorder(self._client, shard.name)
                    recorder.record(shard)
                    self._recorders[shard.name] = recorder
            except StoreUnavailable as error:
                failures.append(error)
            except Exception:
                log.exception("A step failed in surface %s. Nothing is lost, and it will be tried again", shard.name)
        self._keep_only([each for each in shards if each.name in self.leases.held])
        return behind

    def _step_shard(self, shard: Surface, budget: MemoryBudget, maintaining: bool) -> bool:
        behind = False
        advance_clock(self._client, keys_of(shard))
        # Arm states come before their surface, which may retire them.
        for each in reversed(shard.with_arms):
            reader = ShardReader(self._client, each, self.name)
            with setting_damage_aside(reader):
                behind |= run_step(reader, self._memory, budget, self._archiving)
        if maintaining and shard.experiments:
            maintain_experiments(ShardReader(self._client, shard, self.name), self._memory)
        return behind

    def _jobs_due(self) -> tuple[bool, bool]:
        now, step = time.monotonic(), time.time() // STEPS_S[0]
        maintaining, recording = now > self._maintained_at + _MAINTAIN_EVERY_S, step != self._recorded_in
        self._maintained_at, self._recorded_in = now if maintaining else self._maintained_at, step
        return maintaining, recording

    def _keep_only(self, held: Sequence[Surface]) -> None:
        names = {each.name for shard in held for each in shard.with_arms}
        self._memory.keep_only(names)
        self._recorders = {name: each for name, each in self._recorders.items() if name in names}
