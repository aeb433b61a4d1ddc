"""Check the archive and the counters against what the clients were told, id by id."""

from collections import Counter
from collections.abc import Collection, Hashable, Set
from typing import NamedTuple

import pyarrow.parquet as pq

from loadtest.drills.crowd import QUERIES, Crowd
from loadtest.load import search
from loadtest.servers import Server

WINDOW_S = 2
SHARED_TOKEN = {"RANKVANE_OPERATOR_TOKEN": "shared"}


class Account(NamedTuple):
    acknowledged: int
    lost: int
    twice: int
    extra: int
    """Archived, although their sender heard no yes."""
    logged: int
    learned: float
    """Added up from each query's counters."""


class Audit(NamedTuple):
    decisions: Account
    clicks: Account
    mishaps: Counter[str]
    slowest_s: float
    remark: str
    may_lose: bool
    """Redis replicates after it answers, so a failover may drop the last writes."""

    @property
    def balances(self) -> bool:
        in_doubt = self.mishaps["degraded"] + self.mishaps["unanswered"], self.mishaps["refused clicks"]
        return not self.mishaps["wrong"] and all(
            each.acknowledged
            and not each.twice
            and each.extra <= doubtful
            and each.learned == each.logged
            and (self.may_lose or (not each.lost and each.logged == each.acknowledged + each.extra))
            for each, doubtful in zip((self.decisions, self.clicks), in_doubt, strict=True)
        )

    def __str__(self) -> str:
        accounts = (
            f"{name}: {each.acknowledged:,} acknowledged, {each.lost} lost, {each.twice} twice, {each.extra} extra, "
            f"{each.logged:,} logged, {each.learned:,.0f} learned"
            for name, each in (("decisions", self.decisions), ("clicks", self.clicks))
        )
        mishaps = "".join(f", {count:,} {name}" for name, count in sorted(self.mishaps.items()) if count)
        return "\n".join([*accounts, f"slowest search {1000 * self.slowest_s:.0f} ms{mishaps}", self.remark]).strip()


def prepare(server: Server, **settings: object) -> None:
    # A restart would move counters to a snapshot, where they could not be added up.
    usual = {"count_delay_s": 0.2, "click_window_s": WINDOW_S, "events": {"mode": "oracle"}}
    server.configure("default", **(usual | settings))


def audit(server: Server, crowd: Crowd, remark: str = "", may_lose: bool = False) -> Audit:
    server.await_settled(120)
    report = server.read("surfaces/default")
    queries = (server.read("queries", query=str(search(query)["query"])) for query in range(QUERIES))
    counters = [each for query in queries for each in query["documents"].values()]
    rows = pq.read_table(server.folder / "archive/decisions/surface=default", columns=["decision_id", "rewards"])
    ids, rewards = rows.to_pydict().values()
    clicks = [(name, each["document"]) for name, own in zip(ids, rewards, strict=True) for each in own]
    return Audit(
        _account(crowd.decisions, ids, report["decisions"], sum(each["impressions"] for each in counters) / 10),
        _account(crowd.clicks, clicks, report["clicks"], sum(each["clicks"] for each in counters)),
        crowd.mishaps,
        crowd.slowest_s,
        remark,
        may_lose,
    )


def _account(acknowledged: Set[Hashable], archived: Collection[Hashable], logged: int, learned: float) -> Account:
    distinct = set(archived)
    lost, extra = len(acknowledged - distinct), len(distinct - acknowledged)
    return Account(len(acknowledged), lost, len(archived) - len(distinct), extra, logged, learned)
