"""Report a simulation's scores as figures, a table and a plot."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from rich.table import Table
from rich.text import Text

from rankvane.simulation.plots import plotting
from rankvane.simulation.queries.play import Score

_PLOT_POINTS = 500
# A table's columns, as the heading of each figure.
_COLUMNS = {"clicks": "clicks", "clicks_lost": "clicks lost", "lift": "lift", "final_lift": "lift, last tenth"}
_FITTED_COLUMNS = {
    "clicks": "clicks",
    "lift": "lift",
    "first_lift": "lift, first tenth",
    "satisfied": "satisfied searches",
    "satisfied_lift": "lift",
    "satisfied_first_lift": "lift, first tenth",
}


def figures(score: Score) -> dict[str, float]:
    """Sum a score up under the names that `--json` prints. Each lift is over the caller's order."""
    clicks, satisfied = float(score.earned.sum()), score.satisfied
    if satisfied is None:
        last = slice(len(score.earned) * 9 // 10, None)
        return {"clicks": clicks, "clicks_lost": score.lost, "lift": _lift(score), "final_lift": _lift(score, last)}
    first = slice(max(len(score.earned) // 10, 1))
    return {
        "clicks": clicks,
        "lift": _lift(score),
        "first_lift": _lift(score, first),
        "satisfied": float(satisfied.earned.sum()),
        "satisfied_lift": _lift(satisfied),
        "satisfied_first_lift": _lift(satisfied, first),
        "satisfied_ideal_lift": _lift(satisfied._replace(earned=satisfied.ideal)),
    }


def _lift(score: Score, searches: slice = slice(None)) -> float:
    return float(score.earned[searches].sum() / score.incoming[searches].sum() - 1)


def table(scores: Mapping[str, Score], title: str) -> Table:
    """Lay out the figures with one row for each contender."""
    columns, caption = _COLUMNS, "Expected clicks. Lost: against the ideal order. Lift: over the caller's."
    if any(score.satisfied for score in scores.values()):
        columns, caption = _FITTED_COLUMNS, "Expected clicks and satisfied searches. Lift: over the logged order."
    result = Table("policy", title=title, caption=caption, min_width=78)
    for heading in columns.values():
        result.add_column(heading, justify="right")
    for label, score in scores.items():
        found = figures(score)
        result.add_row(Text(label), *(format(found[key], "+.1%" if "lift" in key else ",.0f") for key in columns))
    return result


def save_plot(scores: Mapping[str, Score], title: str, file: Path) -> None:
    """Plot the running total of clicks lost or, where users can be satisfied, of satisfied searches gained."""
    fitted = any(score.satisfied for score in scores.values())
    what = "satisfied searches gained over the logged order" if fitted else "clicks lost against the ideal order"
    with plotting(file, title, "searches", what) as axes:
        for label, score in scores.items():
            gap = score.satisfied.earned - score.satisfied.incoming if score.satisfied else score.ideal - score.earned
            searches = np.linspace(0, len(gap) - 1, _PLOT_POINTS).astype(int)
            axes.plot(searches + 1, gap.cumsum()[searches], label=label)
