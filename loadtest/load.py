"""Closed-loop and fixed-rate load from wrk."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from rankvane.simulation.queries.world import zipf_draws
from rankvane.simulation.shop.files import read_shop

CLICK_SHARE = 0.3
_SCRIPT = Path(__file__).with_name("traffic.lua")


class Load(msgspec.Struct):
    seconds: float
    searches: int
    """Answered and not degraded."""
    clicks: int
    degraded: int
    refused: int
    broken: int
    """Requests whose connection failed or timed out."""
    search_median_ms: float
    """Meaningful on one connection only."""
    p99_ms: float

    @property
    def rate(self) -> float:
        return self.searches / self.seconds


def search(query: int, candidates: int = 20) -> dict[str, object]:
    ids = [f"doc-{(query * 7919 + index * 104_729) % 1_000_000:06}" for index in range(candidates)]
    return {"query": f"query{query}", "candidates": ids, "k": 10}


def zipf_searches(queries: int = 10_000, candidates: int = 20) -> list[bytes]:
    draws = zipf_draws(queries, 4_000_000 // max(candidates, 20), np.random.default_rng(0)).tolist()
    bodies = {query: msgspec.json.encode(search(query, candidates)) for query in set(draws)}
    return [bodies[query] for query in draws]


def shop_searches(folder: Path) -> list[bytes]:
    """A shop's own searches, whose queries have real words and share their documents."""
    shop = read_shop(folder)
    bodies = [msgspec.json.encode({"query": each.text, "candidates": each.ids, "k": 10}) for each in shop.queries]
    return [bodies[search.query] for search in shop.searches]


def featured_searches(count: int = 5000) -> list[bytes]:
    """20 candidates with 20 numeric features each, on scales from 0.01 to 1,000, and a small context."""
    rng, bodies = np.random.default_rng(0), []
    scales = np.logspace(-2, 3, 20)
    for query in zipf_draws(10_000, count, rng).tolist():
        plain: Any = search(query)
        numbers = [[float(f"{number:.4g}") for number in row] for row in rng.random((20, 20)) * scales]
        plain["candidates"] = [
            {"id": name, "features": {f"f{at}": number for at, number in enumerate(row)}}
            for name, row in zip(plain["candidates"], numbers, strict=True)
        ]
        plain["context"] = {"device": str(rng.choice(["phone", "tablet", "desktop"])), "hour": int(rng.integers(24))}
        bodies.append(msgspec.json.encode(plain))
    return bodies


def ranker_searches(count: int = 500) -> list[bytes]:
    """50 candidates with 46 features each, written to six places as in LETOR."""
    rng, bodies = np.random.default_rng(0), []
    for query in zipf_draws(10_000, count, rng).tolist():
        plain: Any = search(query, 50)
        plain["candidates"] = [
            {"id": name, "features": {f"f{at}": number for at, number in enumerate(row)}}
            for name, row in zip(plain["candidates"], rng.random((50, 46)).round(6).tolist(), strict=True)
        ]
        bodies.append(msgspec.json.encode(plain))
    return bodies


def offer(url: str, bodies: Sequence[bytes], seconds: int, connections: int = 64, rate: float = 0) -> Load:
    """`rate` counts searches and clicks together. Zero sends as fast as the answers come."""
    if not shutil.which("wrk"):
        sys.exit("The load comes from wrk. Install it: apt install wrk, or brew install wrk.")
    with tempfile.NamedTemporaryFile() as file:
        file.write(b"\n".join(bodies))
        file.flush()
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "10s", "-s", str(_SCRIPT), url]
        output = subprocess.check_output([*command, "--", file.name, str(CLICK_SHARE), str(rate)])
    return msgspec.json.decode(output.splitlines()[-1], type=Load)
