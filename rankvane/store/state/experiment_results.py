"""The stored results of experiments: totals for each, and a row for each person while it is still settling."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import astuple

from rankvane.experiments.totals import Totals
from rankvane.records.experiment import Experiment
from rankvane.records.packing import unpack_arrays
from rankvane.store.keys import results_key
from rankvane.store.redis.client import RedisClient


class Results(msgspec.Struct):
    """An experiment's totals, and counts of the searches that tell it nothing."""

    totals: list[Totals]
    """See `experiments.standings`."""
    missing_ranking: int = 0
    turned_away: int = 0
    """Searches by people for whom there was no room."""
    uncontested: int = 0
    """Interleaved pages on which no place earned credit."""

    @classmethod
    def blank(cls, experiment: Experiment) -> "Results":
        return cls([Totals() for _ in range(experiment.design.arms if experiment.design.method == "ab" else 1)])

    def __add__(self, other: "Results") -> "Results":
        totals = [ours + theirs for ours, theirs in zip(self.totals, other.totals, strict=True)]
        counts = zip(astuple(self)[1:], astuple(other)[1:], strict=True)
        return Results(totals, *(ours + theirs for ours, theirs in counts))


def read_results(client: RedisClient, experiment: Experiment, writers: Sequence[str] = ()) -> Results:
    """Return the sum of the parts that `writers` have stored: by default the surface and all arm states."""
    writers = writers or [experiment.settings.surface, *experiment.arm_states]
    stored = client.one("HMGET", results_key(experiment), *writers)
    return sum((unpack_arrays(each, Results) for each in stored if each), Results.blank(experiment))
