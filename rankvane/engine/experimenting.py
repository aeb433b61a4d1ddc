"""Start, ramp, stop and promote experiments."""

from msgspec.structs import replace

from rankvane.contract.experiments import ExperimentSettings
from rankvane.engine.experiment_reports import report_experiment
from rankvane.engine.reports import find_surface
from rankvane.errors import Refusal, invalid
from rankvane.store.deployment import Deployment
from rankvane.store.experiment import Experiment
from rankvane.store.link import Link, now_ms
from rankvane.store.registry import change_experiment, delete_experiment, read_experiment
from rankvane.store.surface import Surface

_FIXED = "surface", "method", "metric"


def find_experiment(link: Link, name: str) -> Experiment:
    if experiment := read_experiment(link, name):
        return experiment
    raise Refusal(404, "unknown_experiment", f"there is no experiment {name!r}")


def put_experiment(link: Link, name: str, settings: ExperimentSettings) -> Experiment:
    def change(deployment: Deployment, present: Experiment | None) -> tuple[Surface, Experiment]:
        surface = find_surface(deployment, settings.surface, lanes=False)
        if not present:
            return surface, _start(surface, name, settings, now_ms(link))
        if present.stopped_ms:
            raise Refusal(409, "experiment_stopped", f"{name!r} has been stopped and keeps its results; use a new name")
        changed = [field for field in _FIXED if getattr(settings, field) != getattr(present.settings, field)]
        if list(settings.arms.items()) != list(present.settings.arms.items()):
            changed.append("arms")
        if changed:
            message = f"`{changed[0]}` cannot change while {name!r} runs; only `traffic` and `guardrail` can"
            raise Refusal(409, "experiment_running", message)
        return surface, replace(present, settings=settings)

    return change_experiment(link, name, change)


def _start(surface: Surface, name: str, settings: ExperimentSettings, started_ms: int) -> Experiment:
    surface.refuse_while_running()
    experiment = Experiment(name, surface.experiments_started + 1, settings, tuple(surface.slots), started_ms)
    usable = [each for each in experiment.design.measures if each.partition(":")[0] in surface.settings.rewards]
    if settings.metric not in usable:
        raise invalid(f"`metric`: with this method and the surface's `rewards`, it is one of {', '.join(usable)}")
    return experiment


def stop_experiment(link: Link, name: str) -> Experiment:
    find_experiment(link, name)

    def change(deployment: Deployment, present: Experiment | None) -> tuple[Surface, Experiment]:
        experiment = present or find_experiment(link, name)
        stopped = replace(experiment, stopped_ms=experiment.stopped_ms or now_ms(link))
        return deployment.surfaces[experiment.settings.surface], stopped

    return change_experiment(link, name, change)


def promote_arm(link: Link, name: str, arm: str | None) -> Experiment:
    """Stop the experiment, and make an arm the surface's policy, with whatever it has learned apart."""
    chosen = arm or report_experiment(link, find_experiment(link, name)).winner
    if not chosen:
        raise Refusal(409, "no_winner", f"{name!r} has no winner; name an `arm` to promote it anyway")

    def change(deployment: Deployment, present: Experiment | None) -> tuple[Surface, Experiment]:
        experiment = present or find_experiment(link, name)
        arms, surface = experiment.settings.arms, deployment.surfaces[experiment.settings.surface]
        if chosen not in arms:
            raise invalid(f"`arm`: it is one of {', '.join(arms)}")
        experiment = replace(experiment, stopped_ms=experiment.stopped_ms or now_ms(link), promoted=chosen)
        surface = surface.with_experiment(experiment)
        return surface.with_settings(replace(surface.settings, policy=arms[chosen])), experiment

    find_experiment(link, name)
    return change_experiment(link, name, change)


def remove_experiment(link: Link, name: str) -> None:
    experiment = find_experiment(link, name)
    if not experiment.stopped_ms:
        raise Refusal(409, "experiment_running", f"{name!r} is running; stop it before you delete its results")
    delete_experiment(link, experiment)
