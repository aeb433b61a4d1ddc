"""A sweep as a curve, with Bottou's two intervals."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rankvane.evaluation.estimates import Estimates
from rankvane.simulation.plots import plotting


def save_sweep(values: Sequence[float], found: Sequence[Estimates], parameter: str, metric: str, file: Path) -> None:
    outer, inner = ([getattr(each.bottou, name) for each in found] for name in ("outer", "inner"))
    low, high = np.array([(each.low, each.high) for each in inner], float).T
    below, above = np.array([(each.low, each.high) for each in outer], float).T - [each.value for each in outer]
    with plotting(file, f"{found[0].rows:,} logged rows", parameter, f"{metric} for a row") as axes:
        axes.fill_between(values, low + below, high + above, alpha=0.2, label="outer: needs more data")
        axes.fill_between(values, low, high, alpha=0.3, label="inner: needs more exploration")
        axes.plot(values, np.array([each.snips.value for each in found], float), "o-", label="self-normalised IPS")
        axes.axhline(found[0].observed, color="grey", linestyle="--", label="observed")
