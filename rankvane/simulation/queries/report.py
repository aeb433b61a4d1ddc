"""A simulation's scores as figures, a table and a plot."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from rich.table import Table
from rich.text import Text

from rankvane.simulation.plots import plotting
from rankvane.simulation.queries.play import Score

_PLOT_POINTS = 500


def figures(score: Score) -> dict[str, float]:
    last = slice(len(score.earned) * 9 // 10, None)
    return {
        "clicks": float(score.earned.sum()),
        "clicks_lost": score.lost,
        "lift": float(score.earned.sum() / score.incoming.sum() - 1),
        "final_lift": float(score.earned[last].sum() / score.incoming[last].sum() - 1),
    }


def table(scores: Mapping[str, Score], title: str) -> Table:
    caption = "Expected clicks. Lost: against the ideal order. Lift: over the caller's."
    result = Table("policy", title=title, caption=caption, min_width=78)
    for heading in "clicks", "clicks lost", "lift", "lift, last tenth":
        result.add_column(heading, justify="right")
    for label, score in scores.items():
        clicks, lost, lift, final_lift = figures(score).values()
        result.add_row(Text(label), f"{clicks:,.0f}", f"{lost:,.0f}", f"{lift:+.1%}", f"{final_lift:+.1%}")
    return result


def save_plot(scores: Mapping[str, Score], title: str, file: Path) -> None:
    with plotting(file, title, "searches", "clicks lost against the ideal order") as axes:
        for label, score in scores.items():
            searches = np.linspace(0, len(score.earned) - 1, _PLOT_POINTS).astype(int)
            axes.plot(searches + 1, (score.ideal - score.earned).cumsum()[searches], label=label)
