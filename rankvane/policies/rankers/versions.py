"""Keep a ranker's weights as they were, and go back to them."""

from copy import deepcopy
from typing import Literal

import msgspec
import numpy as np

from rankvane.policies.rankers.weights import LinearWeights, RankerMemory, Version

MAX_VERSIONS = 100
_GROWTH = 1.25
_LEAST_SEARCHES = 20
_EVERY_MS = 3_600_000
_SETTLED_SCALE = 1000.0


class WeightsCommand(msgspec.Struct, tag="WeightsOrder"):
    """An operator asks to freeze, unfreeze or roll back one ranker's weights."""

    key: str
    time_ms: int
    action: Literal["freeze", "unfreeze", "rollback"]
    version: int = 0


def version_is_due(model: LinearWeights, memory: RankerMemory, now_ms: int) -> bool:
    learned, time_ms = memory.versioned
    return model.learned >= _GROWTH * learned + _LEAST_SEARCHES or now_ms - time_ms > _EVERY_MS


def add_version(versions: list[Version], model: LinearWeights, memory: RankerMemory, now_ms: int, cause: str) -> None:
    """Keep the weights as a version. If there are too many, drop the one whose gap is smallest for its age."""
    model.version, memory.versioned = model.version + 1, (model.learned, now_ms)
    versions.append(Version(model.version, now_ms, cause, msgspec.structs.replace(deepcopy(model), directions=None)))
    if len(versions) > MAX_VERSIONS:
        numbers = np.array([each.number for each in versions])
        del versions[1 + ((numbers[2:] - numbers[:-2]) / (model.version - numbers[1:-1])).argmin()]


def weights_of_version(number: int, start: LinearWeights, versions: list[Version]) -> LinearWeights | None:
    return next((each.model for each in versions if each.number == number), None) if number else start


def apply_command(
    command: WeightsCommand, start: LinearWeights, model: LinearWeights, memory: RankerMemory, versions: list[Version]
) -> tuple[LinearWeights, RankerMemory]:
    """Apply an operator's command. What is given up gets a version first, so a rollback can be undone."""
    wanted = weights_of_version(command.version, start, versions)
    if command.action != "unfreeze" and model.learned != memory.versioned[0]:
        cause = "freeze" if command.action == "freeze" else "before a rollback"
        add_version(versions, model, memory, command.time_ms, cause)
    if command.action != "rollback":
        model.frozen = command.action == "freeze"
    elif wanted:
        now = {"version": model.version, "frozen": model.frozen, "since_ms": command.time_ms}
        model, width = msgspec.structs.replace(deepcopy(wanted), **now), len(wanted.weights)
        memory = RankerMemory(np.full(width, _SETTLED_SCALE), np.full(width, float(model.learned)), np.zeros(width))
        add_version(versions, model, memory, command.time_ms, f"rollback to {command.version}")
    return model, memory
