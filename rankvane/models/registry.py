"""Every model, and which of them a surface uses."""

from functools import lru_cache
from importlib import import_module
from typing import Any, get_args

from rankvane.models.base import Model, Needs
from rankvane.models.counters.model import COUNTERS
from rankvane.models.exp3 import Exp3Model
from rankvane.models.linear import LINEAR
from rankvane.models.portfolio import PORTFOLIO
from rankvane.models.sharing.model import SHARING
from rankvane.models.supplied import SuppliedModel
from rankvane.policies.base import Policy, PosteriorModel
from rankvane.records.surface import Surface

# The counters come first: they learn under every policy, and the others may read them.
_BUILT_IN: list[Model[Any]] = [COUNTERS, SHARING, Exp3Model(), LINEAR, PORTFOLIO, SuppliedModel()]
# Each further name that an explorer's `model` takes is a file of this package, which has a `MODEL`.
_NAMED = [import_module(f"{__package__}.{name}").MODEL for name in get_args(PosteriorModel) if name != COUNTERS.source]

MODELS: dict[str, Model[Any]] = {each.source: each for each in _BUILT_IN + _NAMED}


def model_of(policy: Policy) -> Model[Any]:
    return MODELS[policy.source]


@lru_cache(4096)
def models_of(surface: Surface) -> list[Model[Any]]:
    """Return the models that a surface uses, in the order in which they learn."""
    return [model for model in MODELS.values() if model.serves(surface)]


@lru_cache(4096)
def needs_of(surface: Surface, scope: str | None = None) -> Needs:
    """Return what any model needs that the surface trains, or any of one scope."""
    needs = [each.needs for each in models_of(surface) if each.learns(surface) and scope in (None, each.scope)]
    return Needs(*map(any, zip(*needs, strict=True)))
