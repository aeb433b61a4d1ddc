"""Start, ramp, stop and promote experiments."""

from msgspec.structs import replace

from rankvane.admin.experiment_results import report_experiment
from rankvane.admin.surfaces import find_surface
from rankvane.contract.experiments import ExperimentSettings
from rankvane.errors import ApiError, invalid
from rankvane.records.experiment import Experiment
from rankvane.records.surface import Surface
from rankvane.store.config.deployment import Deployment
from rankvane.store.config.experiments import change_experiment, delete_experiment, read_experiment
from rankvane.store.redis.client import RedisClient, now_ms

_FIXED = "surface", "method", "metric"


def find_experiment(client: RedisClient, name: str) -> Experiment:
    if experiment := read_experiment(client, name):
        return experiment
    raise ApiError("unknown_experiment", f"there is no experiment {name!r}")


def put_experiment(client: RedisClient, name: str, settings: ExperimentSettings) -> Experiment:
    """Start an experiment, or change the traffic or guardrail of one that runs."""

    def change(deployment: Deployment, present: Experiment | None) -> tuple[Surface, Experiment]:
        surface = find_surface(deployment, settings.surface, arm_states=False)
        if not present:
            return surface, _start(surface, name, settings, now_ms(client))
        if present.stopped_ms:
            raise ApiError("experiment_stopped", f"{name!r} has been stopped and keeps its results; use a new name")
        changed = [field for field in _FIXED if getattr(settings, field) != getattr(present.settings, field)]
        if list(settings.arms.items()) != list(present.settings.arms.items()):
            changed.append("arms")
        if changed:
            message = f"`{changed[0]}` cannot change while {name!r} runs; only `traffic` and `guardrail` can"
            raise ApiError("experiment_running", message)
        return surface, replace(present, settings=settings)

    return change_experiment(client, name, change)


def _start(surface: Surface, name: str, settings: ExperimentSettings, started_ms: int) -> Experiment:
    surface.refuse_while_running()
    experiment = Experiment(name, surface.experiments_started + 1, settings, tuple(surface.slots), started_ms)
    usable = [each for each in experiment.design.measures if each.partition(":")[0] in surface.settings.rewards]
    if settings.metric not in usable:
        raise invalid(f"`metric`: with this method and the surface's `rewards`, it is one of {', '.join(usable)}")
    return experiment


def stop_experiment(client: RedisClient, name: str) -> Experiment:
    find_experiment(client, name)

    def change(deployment: Deployment, present: Experiment | None) -> tuple[Surface, Experiment]:
        experiment = present or find_experiment(client, name)
        stopped = replace(experiment, stopped_ms=experiment.stopped_ms or now_ms(client))
        return deployment.surfaces[experiment.settings.surface], stopped

    return change_experiment(client, name, change)


def promote_arm(client: RedisClient, name: str, arm: str | None) -> Experiment:
    """Stop the experiment, and make an arm the surface's policy, with whatever it has learned apart."""
    chosen = arm or report_experiment(client, find_experiment(client, name)).winner
    if not chosen:
        raise ApiError("no_winner", f"{name!r} has no winner; name an `arm` to promote it anyway")

    def change(deployment: Deployment, present: Experiment | None) -> tuple[Surface, Experiment]:
        experiment = present or find_experiment(client, name)
        arms, surface = experiment.settings.arms, deployment.surfaces[experiment.settings.surface]
        if chosen not in arms:
            raise invalid(f"`arm`: it is one of {', '.join(arms)}")
        experiment = replace(experiment, stopped_ms=experiment.stopped_ms or now_ms(client), promoted=chosen)
        surface = surface.with_experiment(experiment)
        return surface.with_settings(replace(surface.settings, policy=arms[chosen])), experiment

    find_experiment(client, name)
    return change_experiment(client, name, change)


def remove_experiment(client: RedisClient, name: str) -> None:
    experiment = find_experiment(client, name)
    if not experiment.stopped_ms:
        raise ApiError("experiment_running", f"{name!r} is running; stop it before you delete its results")
    delete_experiment(client, experiment)
