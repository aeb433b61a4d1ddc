"""Faults under load, each with the books checked afterwards."""

import http.client
import json
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple

import psutil
import pyarrow.compute as pc
import pyarrow.parquet as pq

from loadtest.load import search
from loadtest.results import Result
from loadtest.servers import Server, wait_for
from rankvane.store.keys import ShardKeys

_QUERIES = 20
_SENDERS = 8


def _post(connection: http.client.HTTPConnection, path: str, body: object) -> tuple[int, Any]:
    """Status 0 means that no answer came."""
    try:
        connection.request("POST", path, json.dumps(body).encode())
        response = connection.getresponse()
        return response.status, json.loads(response.read())
    except (OSError, http.client.HTTPException):
        connection.close()
        return 0, None


def _connect(server: Server) -> http.client.HTTPConnection:
    return http.client.HTTPConnection(server.url.removeprefix("http://"), timeout=30)


def _send_until(server: Server, deadline: float, seed: int) -> Counter[str]:
    rng, connection, tally = random.Random(seed), _connect(server), Counter[str]()
    while time.monotonic() < deadline:
        status, answer = _post(connection, "/select", search(rng.randrange(_QUERIES)))
        if status != 200 or answer["degraded"]:
            tally["unanswered decisions"] += 1
            continue
        tally["decisions"] += 1
        if rng.random() < 0.5:
            click = {"decision_id": answer["decision_id"], "document": rng.choice(answer["results"])}
            tally["clicks" if _post(connection, "/click", click)[0] == 202 else "unanswered clicks"] += 1
    connection.close()
    return tally


class Audit(NamedTuple):
    kills: int
    sent: Counter[str]
    logged: dict[str, int]
    learned: dict[str, float]
    """Added up from each query's counters."""
    archived: dict[str, int]

    def balances(self, kind: str) -> bool:
        extras = self.logged[kind] - self.sent[kind]
        return (
            self.learned[kind] == self.archived[kind] == self.logged[kind]
            and 0 <= extras <= self.sent[f"unanswered {kind}"]
        )


def kill_under_load(server: Server, seconds: float) -> Audit:
    server.configure(count_delay_s=0.2, click_window_s=2)
    rng, kills, deadline = random.Random(0), 0, time.monotonic() + seconds
    with ThreadPoolExecutor(_SENDERS) as pool:
        senders = [pool.submit(_send_until, server, deadline, seed) for seed in range(_SENDERS)]
        turn = None
        while time.monotonic() < deadline:
            time.sleep(rng.uniform(0.2, 0.6))
            victims = server.workers()[:1]
            # A learner is killed only once it has got to work.
            if (latest := server.redis().hget(ShardKeys("default").books, "turn")) != turn:
                victims.append(server.child("learner"))
            for victim in victims:
                with suppress(psutil.NoSuchProcess):
                    victim.kill()
                    kills += 1
            turn = latest
    server.await_settled()
    report = server.read("surfaces/default")
    counters = [
        each
        for query in range(_QUERIES)
        for each in server.read("queries", query=str(search(query)["query"]))["documents"].values()
    ]
    rewards = pq.read_table(server.folder / "archive" / "decisions" / "surface=default")["rewards"]
    return Audit(
        kills,
        sum((sender.result() for sender in senders), Counter[str]()),
        {kind: report[kind] for kind in ("decisions", "clicks")},
        {
            "decisions": sum(each["impressions"] for each in counters) / 10,
            "clicks": sum(each["clicks"] for each in counters),
        },
        {"decisions": len(rewards), "clicks": len(pc.list_flatten(rewards))},
    )


def _slowest_answer_s(server: Server, deadline: float) -> float:
    connection, slowest = _connect(server), 0.0
    while (started := time.monotonic()) < deadline:
        status, _ = _post(connection, "/select", search(random.randrange(10_000)))
        slowest = max(slowest, time.monotonic() - started if status == 200 else float("inf"))
    connection.close()
    return slowest


def _redis_fault(server: Server, fault: str) -> Result:
    redis = server.child("redis.sock")
    with ThreadPoolExecutor(_SENDERS) as pool:
        senders = [pool.submit(_slowest_answer_s, server, time.monotonic() + 4) for _ in range(_SENDERS)]
        time.sleep(1)
        if fault == "killed":
            redis.kill()
        else:
            redis.suspend()
            time.sleep(2)
            redis.resume()
    wait_for(lambda: not server.http.post("/select", json=search(0)).json()["degraded"], "recovery")
    slowest_ms = 1000 * max(sender.result() for sender in senders)
    return Result(f"slowest /select with Redis {fault}", f"{slowest_ms:.0f} ms", "100 ms", slowest_ms <= 100)


def run(rounds: int) -> list[Result]:
    with Server() as server:
        audit = kill_under_load(server, seconds=20 * rounds)
        results = [
            Result(
                f"{kind} over {audit.kills} kills",
                f"{audit.sent[kind]:,} acknowledged, {audit.sent[f'unanswered {kind}']:,} unanswered, "
                f"{audit.logged[kind]:,} logged, {audit.learned[kind]:,.0f} learned, {audit.archived[kind]:,} archived",
                "each once; extras at most the unanswered",
                audit.balances(kind),
            )
            for kind in ("decisions", "clicks")
        ]
        return [*results, _redis_fault(server, "frozen"), _redis_fault(server, "killed")]
