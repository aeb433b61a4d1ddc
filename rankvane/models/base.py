"""What a model is. `docs/internals.md` says how to add one."""

from typing import ClassVar, Generic, Literal, NamedTuple, TypeVar, cast

from rankvane.arrays import Floats
from rankvane.models.batches import SearchBatch, TrainingBatch
from rankvane.models.state import State
from rankvane.policies.base import Link, Policy, Prediction
from rankvane.records.surface import Surface

Parameters = TypeVar("Parameters")

# Beyond this many searches, a step trains on an even sample. Traffic that heavy has evidence to spare, and no time.
MAX_TRAINING_SEARCHES = 1000


class Needs(NamedTuple):
    """What a model needs of the log."""

    settled: bool = False
    """It learns from decisions once their click window has closed."""
    unclicked: bool = False
    """It learns from those without a reward too."""
    features: bool = False
    """It learns from the candidates' features as they were sent."""
    traces: bool = False
    """It reads only numeric features, and logs them in a trace of its own."""


class Model(Generic[Parameters]):
    """Learns from the log, keeps what it learns in a `State`, and predicts for the policies that name it."""

    source: ClassVar[str]
    """The name that `Policy.source` has for it."""
    scope: ClassVar[Literal["shard", "surface"]] = "surface"
    """Whether each shard learns by itself, or the first learns for all of them."""
    needs: ClassVar[Needs] = Needs()
    keys: ClassVar[tuple[str, ...]] = ()
    """The hashes that it owns. They are copied for an A/B arm, and deleted with it."""
    link: ClassVar[Link | None] = None
    """How to read its prediction as a posterior of the reward. None if it predicts only scores."""

    def serves(self, surface: Surface) -> bool:
        """Say whether a surface uses it."""
        return any(policy.source == self.source for policy in surface.members.values())

    def learns(self, surface: Surface) -> bool:
        """Say whether a surface that uses it also trains it."""
        return True

    def load(self, state: State, surface: Surface, previous: Parameters | None) -> Parameters:
        """Read what workers need from the first shard's state. It may return `previous` if that is still current."""
        return cast("Parameters", None)

    def predict(self, parameters: Parameters, policy: Policy, searches: SearchBatch) -> Prediction:
        """Return the prediction from which a policy scores the searches' candidates."""
        raise NotImplementedError

    def explain(self, parameters: Parameters, policy: Policy, searches: SearchBatch) -> dict[str, Floats]:
        """Return, by name, what each input adds to each candidate of the first search."""
        return {}

    def learn(self, state: State, batch: TrainingBatch) -> None:
        """Learn from one batch, and put what changed in the state."""

    def can_wait(self, state: State, surface: Surface, now_ms: int, open_decisions: int) -> bool:
        """Say whether settling should wait for a larger batch."""
        return False

    def copy(self, state: State, surface: Surface, origin_state: State, origin: Surface) -> None:
        """Take over what spans all queries, from a surface to a new arm or from a promoted arm to its surface."""
        for key in self.keys:
            state.copy(key, origin_state)
