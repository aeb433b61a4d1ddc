"""A simulation's scores as figures, a table and a plot."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from rich.table import Table
from rich.text import Text

from rankvane.errors import CommandError
from rankvane.simulation.play import Score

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
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    for label, score in scores.items():
        searches = np.linspace(0, len(score.earned) - 1, _PLOT_POINTS).astype(int)
        axes.plot(searches + 1, (score.ideal - score.earned).cumsum()[searches], label=label)
    axes.set(title=title, xlabel="searches", ylabel="clicks lost against the ideal order")
    axes.grid(alpha=0.3)
    axes.legend()
    try:
        figure.savefig(file, dpi=120)
    except OSError as error:
        raise CommandError(f"The plot cannot be saved as {file} ({error.strerror}). Pass another --plot.") from None
