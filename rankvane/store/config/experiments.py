"""Every experiment that has been started and not deleted."""

from collections.abc import Callable

import msgspec

from rankvane.errors import ApiError
from rankvane.records.experiment import Experiment
from rankvane.records.surface import Surface
from rankvane.store import keys
from rankvane.store.config.deployment import Deployment, load_deployment, store_surface
from rankvane.store.redis.client import RedisClient

MAX_EXPERIMENTS = 500

_EXPERIMENT = msgspec.json.Decoder(Experiment)


def read_experiments(client: RedisClient) -> list[Experiment]:
    """Return all experiments, newest first."""
    return sorted(map(_EXPERIMENT.decode, client.one("HVALS", keys.EXPERIMENTS)), key=lambda each: -each.started_ms)


def read_experiment(client: RedisClient, name: str) -> Experiment | None:
    stored = client.one("HGET", keys.EXPERIMENTS, name)
    return _EXPERIMENT.decode(stored) if stored else None


def is_on_record(client: RedisClient, experiment: Experiment) -> bool:
    """Say whether an experiment has not been deleted. A later one with its name does not count."""
    recorded = read_experiment(client, experiment.name)
    return bool(recorded and recorded.started_ms == experiment.started_ms)


def change_experiment(
    client: RedisClient, name: str, change: Callable[[Deployment, Experiment | None], tuple[Surface, Experiment]]
) -> Experiment:
    """Store an experiment together with its surface. `change` is called again if either changed meanwhile."""
    while True:
        deployment, present = load_deployment(client), read_experiment(client, name)
        if not present and client.one("HLEN", keys.EXPERIMENTS) >= MAX_EXPERIMENTS:
            raise ApiError("too_many_experiments", f"there are {MAX_EXPERIMENTS} experiments; delete an old one")
        surface, experiment = change(deployment, present)
        if store_surface(client, deployment.revision, surface.with_experiment(experiment), experiment):
            return experiment


def delete_experiment(client: RedisClient, experiment: Experiment) -> None:
    client.one("HDEL", keys.EXPERIMENTS, experiment.name)
    client.one("DEL", keys.results_key(experiment))
