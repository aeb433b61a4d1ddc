"""Rankers' learning curves as figures and a plot."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from rankvane.simulation.letor.play import Curves
from rankvane.simulation.plots import plotting


def figures(curves: Curves) -> dict[str, float]:
    return {"offline_ndcg": float(curves.offline[-1]), "online_score": curves.online}


def save_plot(curves: Mapping[str, Curves], title: str, file: Path) -> None:
    with plotting(file, title, "impressions", "NDCG@10") as axes:
        for label, each in curves.items():
            [line] = axes.plot(each.checks, each.offline, label=f"{label}, offline")
            so_far = each.shown.cumsum() / np.arange(1, len(each.shown) + 1)
            online = so_far[each.checks - 1]
            axes.plot(each.checks, online, "--", color=line.get_color(), label=f"{label}, online so far")
        axes.set_xscale("log")
        axes.set_xlim(left=min(10, *(each.checks[-1] / 2 for each in curves.values())))
        axes.xaxis.set_major_formatter("{x:,.0f}")
