"""A search frontend, and ways to read what a server made of its traffic."""

import itertools

import duckdb
from prometheus_client.parser import text_string_to_metric_families

from loadtest.servers import wait_for

_numbers = itertools.count()


class Frontend:
    """A search frontend with a surface of its own."""

    def __init__(self, server, **settings):
        self.server = server
        self.name = f"surface-{next(_numbers)}"
        self.configure(**settings)

    def configure(self, **settings):
        self.server.configure(
            self.name, **{"count_delay_s": 0, "holdout": 0, **getattr(self.server, "defaults", {}), **settings}
        )

    def post(self, **request):
        return self.server.http.post("/select", json={"surface": self.name, **request})

    def select(self, candidates=("a", "b", "c"), **request):
        return self.post(candidates=list(candidates), **request).raise_for_status().json()

    def select_many(self, requests):
        batch = [{"surface": self.name, **request} for request in requests]
        return self.server.http.post("/select", json=batch).raise_for_status().json()

    def click(self, answer, document, headers=None, **request):
        body = {"decision_id": answer["decision_id"], "document": document, **request}
        return self.server.http.post("/click", json=body, headers=self._key(request) if headers is None else headers)

    def click_many(self, answers, document, **request):
        clicks = [
            {"decision_id": answer["decision_id"], "document": document, **request}
            for answer in answers
            if document in answer["results"]
        ]
        return self.server.http.post("/click", json=clicks, headers=self._key(request)).raise_for_status().json()

    def _key(self, request):
        return {"Authorization": f"Bearer {self.server.api_key}"} if "type" in request else {}

    def backlog(self):
        return self.server.read("status")["surfaces"][self.name]

    def _await_none(self, *counts, what):
        # A status covers every surface of the shared server, so asking often would take a third of a core.
        wait_for(lambda: not any(map(self.backlog().__getitem__, counts)), what, pause_s=0.1)

    def await_read(self):
        self._await_none("lag", what="the learner")

    def await_settled(self):
        self._await_none("open", "lag", what="settling")

    def await_archived(self):
        self._await_none("open", "lag", "unarchived", what="the archive")

    def counters(self, query=""):
        self.await_read()
        return self.server.read("queries", surface=self.name, query=query)["documents"]

    def report(self):
        return self.server.read(f"surfaces/{self.name}")

    def await_best(self, document, candidates, **request):
        wait_for(
            lambda: self.select(candidates, learn=False, **request)["results"][0] == document, f"{document} on top"
        )


def archived(frontend, table="decisions"):
    frontend.await_archived()
    files = f"{frontend.server.folder}/archive/{table}/surface={frontend.name}/*/*.parquet"
    found = duckdb.sql(f"select * exclude (time) from read_parquet('{files}', hive_partitioning = true)")
    return [dict(zip(found.columns, row, strict=True)) for row in found.fetchall()]


def metrics(server):
    families = text_string_to_metric_families(server.http.get("/metrics").text)
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


_users = itertools.count()


def searches(frontend, count, query="chrome"):
    return frontend.select_many(
        [{"query": query, "candidates": list("abc"), "user": next(_users)} for _ in range(count)]
    )


def events(frontend):
    return frontend.server.read("events", surface=frontend.name)["events"]
