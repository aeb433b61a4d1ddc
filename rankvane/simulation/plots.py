"""The frame of every plot."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from rich.console import Console

from rankvane.errors import CommandError


@contextmanager
def plotting(file: Path, title: str, x_label: str, y_label: str) -> Iterator[Axes]:
    """Yield axes to draw on, then label them and save the plot."""
    # A file's name or a column's may have dollar signs, which are no formula.
    with rc_context({"text.parse_math": False, "date.converter": "concise"}):
        figure = Figure(figsize=(10, 4.5), layout="constrained")
        axes = figure.subplots()
        yield axes
        axes.set(title=title, xlabel=x_label, ylabel=y_label)
        axes.grid(alpha=0.3)
        figure.legend(loc="outside right upper")
        try:
            figure.savefig(file, dpi=120)
        except OSError as error:
            raise CommandError(f"The plot cannot be saved as {file} ({error.strerror}). Pass another --plot.") from None
    Console(stderr=True).print(f"The plot is in {file}", markup=False, highlight=False)
