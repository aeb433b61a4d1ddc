"""Read the dsjson of Vowpal Wabbit and Azure Personalizer, in which each event shows one action."""

from pathlib import Path
from typing import Annotated, Any

import msgspec

from rankvane.evaluation.logs.plain_json import Propensity
from rankvane.evaluation.logs.searches import Search, json_lines, read_searches
from rankvane.evaluation.slates import Log


class _Event(msgspec.Struct):
    cost: float = msgspec.field(default=0, name="_label_cost")
    probability: Propensity | None = msgspec.field(default=None, name="_label_probability")
    action: int | None = msgspec.field(default=None, name="_label_Action")
    skipped: bool = msgspec.field(default=False, name="_skipLearn")
    slots: list[Any] | None = msgspec.field(default=None, name="_outcomes")
    dropped: Annotated[float, msgspec.Meta(ge=0, lt=1)] = msgspec.field(default=0, name="pdrop")
    a: list[int] = []
    p: list[float] = []
    c: dict[str, Any] | None = None


def read_dsjson(file: Path) -> Log:
    return read_searches(file, lambda: json_lines(file, _Event, _search))


def _search(event: _Event) -> Search | None:
    """Convert an event. Return None for a reward that joined no event, or an event that was never shown."""
    if event.slots:
        raise ValueError("it has several slots, and only events with one are read")
    if event.dropped:
        raise ValueError("the log was thinned with `pdrop`, so its rewards are not those of the traffic")
    if event.c is None or event.skipped:
        return None
    actions = event.c.get("_multi") or [{} for _ in event.a]
    chosen = event.action or (event.a[0] if event.a else 0)
    if not (
        isinstance(actions, list) and all(isinstance(each, dict) for each in actions) and 1 <= chosen <= len(actions)
    ):
        raise ValueError("`_label_Action` or `a` must name one of the actions in `c._multi`, from 1")
    probability = event.probability or (event.p[0] if event.p else None)
    if probability is not None and not 0 < probability <= 1:
        raise ValueError("the first of `p` must be above 0 and at most 1")
    names = [_name(action, number) for number, action in enumerate(actions, 1)]
    features = [_numbers(action) for action in actions]
    propensities = [probability] if probability else None
    return Search("", names, [chosen - 1], [0], {"click": [0 - event.cost]}, propensities, features=features)


def _name(action: dict[str, Any], number: int) -> str:
    inner = action.get("i")
    name = action.get("_tag") or action.get("id") or (inner.get("id") if isinstance(inner, dict) else None)
    return str(name or (msgspec.json.encode(action).decode() if action else number))


def _numbers(value: Any, path: str = "") -> dict[str, float]:
    if isinstance(value, dict):
        parts = [_numbers(each, f"{path}.{name}".lstrip(".")) for name, each in value.items() if name[:1] != "_"]
    else:
        parts = [_numbers(each, path) for each in value if isinstance(each, dict)] if isinstance(value, list) else []
    return {path: float(value)} if isinstance(value, int | float) else {k: v for part in parts for k, v in part.items()}
