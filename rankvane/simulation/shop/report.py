"""Sum up a shop's score by how often each search's query had come before."""

from rankvane.arrays import Flags, Ints
from rankvane.simulation.queries.play import Score

RARE_BELOW, COMMON_FROM = 10, 100


def groups(earlier: Ints) -> dict[str, Flags]:
    """Say which searches are in each group, given their queries' earlier searches. New ones are rare too."""
    return {"new": earlier == 0, "rare": earlier < RARE_BELOW, "common": earlier >= COMMON_FROM, "all": earlier >= 0}


def gains(score: Score, earlier: Ints) -> dict[str, float | None]:
    """Return each group's expected clicks over those of the engine's order, less 1, or None if that has none."""
    return {
        name: float(score.earned[among].sum() / incoming - 1) if (incoming := score.incoming[among].sum()) else None
        for name, among in groups(earlier).items()
    }
