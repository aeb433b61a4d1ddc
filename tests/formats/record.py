"""This program records what a release stores, as a fixture for test_formats.py. It takes about 80 s.

Start the release on an empty Redis 7.0, whose snapshots every later Redis and Valkey can load. With its
RANKVANE_API_KEY and RANKVANE_OPERATOR_TOKEN set, run:

    python tests/formats/record.py URL REDIS_URL ARCHIVE tests/formats/RELEASE/state-FORMAT [--shards 2]
"""

import argparse
import gzip
import itertools
import json
import os
import random
import shutil
import subprocess
import time
from pathlib import Path

import httpx

# The open decisions stay open for this long after the snapshot, which is the time that a test has.
WINDOW_S = 60
GLM = {"name": "thompson", "model": "glm"}
# With long buckets an event gets no verdict while a test runs. With short ones the detector has a history.
SURFACES = {
    "counters": {"policy": {"name": "thompson"}, "segment_by": ["region"], "events": {"bucket_s": 3600}},
    "glm": {"policy": GLM, "count_delay_s": WINDOW_S},
    "ranker": {"policy": {"name": "ridge", "weights": {}}},
    "exp3": {"policy": {"name": "exp3"}, "events": {"mode": "oracle", "bucket_s": 3600}},
    "portfolio": {
        "policy": {"name": "portfolio", "policies": {"old": {"name": "incoming"}, "new": {"name": "ucb"}}},
        "events": {"bucket_s": 0.25},
    },
    "ab": {"policy": {"name": "thompson"}, "holdout": 0},
    "mixed": {"policy": {"name": "incoming"}},
}
EXPERIMENTS = {
    "ab": {"method": "ab", "arms": {"old": {"name": "thompson"}, "new": {"name": "ucb"}}},
    "mixed": {
        "method": "team_draft",
        "arms": {"old": {"name": "incoming"}, "new": {"name": "supplied", "ranking": "v2"}},
    },
}
# Users click the result of the highest quality.
LIKED = "c"
QUALITY = {"a": 0, "b": 1, LIKED: 3}


class Release:
    """A release is a running server, which this plays a frontend and an operator to."""

    def __init__(self, url):
        self._http, self._users, self._random = (
            httpx.Client(base_url=url, trust_env=False),
            itertools.count(),
            random.Random(0),
        )
        self.decisions = {name: [] for name in SURFACES}

    def call(self, method, path, body=None):
        secret = os.environ["RANKVANE_OPERATOR_TOKEN" if path.startswith("/api/") else "RANKVANE_API_KEY"]
        answer = self._http.request(method, path, json=body, headers={"Authorization": f"Bearer {secret}"})
        return answer.raise_for_status().json()

    def request(self, surface, query="chrome"):
        request = {"surface": surface, "query": query, "candidates": list(QUALITY), "region": "IN"}
        if surface in ("glm", "ranker"):
            request["context"] = {"device": "phone"}
            request["candidates"] = [
                {"id": name, "features": {"quality": quality, "price": self._random.randrange(9), "brand": "acme"}}
                for name, quality in QUALITY.items()
            ]
        return request | ({"rankings": {"v2": list(QUALITY)[::-1]}} if surface == "mixed" else {})

    def search(self, surface, count, query="chrome", clicked=True):
        """Each search is by a new person. Returns the decisions' ids."""
        people = [{"user": f"u{each}", "session": f"s{each}"} for each in itertools.islice(self._users, count)]
        answers = self.call("POST", "/select", [self.request(surface, query) | each for each in people])
        ids = [each["decision_id"] for each in answers]
        self.decisions[surface] += ids
        for each in ids * clicked:
            self.reward(each)
        return ids

    def reward(self, decision_id, **more):
        self.call("POST", "/click", {"decision_id": decision_id, "document": LIKED, **more})

    def announce(self, surface, query):
        self.await_none("lag")
        self.call("POST", "/api/events", {"surface": surface, "query": query})
        self.await_none("lag")

    def await_none(self, *fields):
        while any(map(self.call("GET", "/api/status").get, fields)):
            time.sleep(0.05)


def configure(release, shards):
    shared = {"click_window_s": WINDOW_S, "count_delay_s": 0, "rewards": {"click": 1, "purchase": 5}}
    for name, settings in SURFACES.items():
        sharded = {"shards": shards} if shards and name == "counters" else {}
        release.call("PUT", f"/api/surfaces/{name}", shared | settings | sharded)
    for name, settings in EXPERIMENTS.items():
        release.call("PUT", f"/api/experiments/{name}", {"surface": name, **settings})
    time.sleep(0.5)


def teach(release):
    """Leaves everything settled and archived."""
    for _ in range(10):
        for query in "chrome", "paint", "metal", "zinc":
            release.search("counters", 3, query)
        release.search("portfolio", 3, "metal")
        time.sleep(0.2)
    release.announce("counters", "paint")
    release.search("counters", 5, "paint")
    release.search("exp3", 7, "paint")
    release.announce("exp3", "paint")
    release.search("exp3", 3, "paint")
    for surface in list(SURFACES)[1:]:
        release.reward(release.search(surface, 40)[0], type="purchase", value=10)
        release.search(surface, 8, clicked=False)
    release.await_none("lag", "open", "unarchived")
    release.reward(release.decisions["ab"][1], type="purchase", value=25)
    for action, body in ("freeze", None), ("unfreeze", None), ("rollback", {"version": 1}):
        release.call("POST", f"/api/weights/{action}?surface=ranker", body)
    release.await_none("lag", "unarchived")


def read_reports(release):
    arms = release.call("GET", "/api/experiments/ab")["arms"].values()
    paths = ["rankers", "weights?surface=ranker", *(f"experiments/{name}" for name in EXPERIMENTS)]
    for name in [*SURFACES, *(arm["state"] for arm in arms)]:
        paths += [f"surfaces/{name}", f"queries?surface={name}&query=chrome"]
    for name in "counters", "exp3":
        paths += [f"events?surface={name}", f"queries?surface={name}&query=paint"]
    paths += [f"queries/detail?surface={name}&query=metal" for name in ("counters", "portfolio")]
    reports = {path: release.call("GET", f"/api/{path}") for path in paths}
    for name in EXPERIMENTS:
        del reports[f"experiments/{name}"]["needed"]  # It depends on the time of asking.
    return reports


def record(release, redis_url, archive, folder):
    def redis_cli(*words):
        return subprocess.check_output(["redis-cli", "-u", redis_url, *words])

    stories = [{"title": "A zyzzyva is found", "id": 1}, {"title": "Tin", "text": "Its price is up."}]
    release.call("POST", "/api/news", stories)
    expected = {"liked": LIKED, "stories": stories, "bought": release.decisions["ab"][1:3]}
    expected["unclicked"] = {name: release.search(name, 2, clicked=False) for name in SURFACES}
    expected["clicked"] = {name: release.search(name, 2) for name in SURFACES}
    time.sleep(3)
    # This one is still waiting for the archive when the snapshot is taken.
    release.reward(expected["bought"][1], type="purchase", value=40)
    release.await_none("lag")
    requests = [release.request(name) | {"learn": False} for name in SURFACES]
    expected["best"] = [
        {"request": each, "results": release.call("POST", "/select", each)["results"]} for each in requests
    ]
    expected["reports"], expected["decisions"] = read_reports(release), release.decisions

    # Small Parquet files are mostly the same metadata, so together they pack to a third.
    shutil.make_archive(str(folder.absolute() / "archive"), "xztar", archive)
    expected["time"] = int(redis_cli("TIME").split()[0])
    redis_cli("--rdb", folder / "redis.rdb")
    (folder / "redis.rdb.gz").write_bytes(gzip.compress((folder / "redis.rdb").read_bytes(), mtime=0))
    (folder / "redis.rdb").unlink()

    # A snapshot of the counters shows only when a label restores it.
    expected["given_back"] = {}
    for name in "counters", "exp3":
        [event] = expected["reports"][f"events?surface={name}"]["events"]
        release.call("PUT", f"/api/events/{event['id']}/label", {"surface": name, "label": "false"})
        release.await_none("lag")
        expected["given_back"][name] = release.call("GET", f"/api/queries?surface={name}&query=paint")
    (folder / "expected.json").write_text(json.dumps(expected, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for argument in "url", "redis_url", "archive", "folder":
        parser.add_argument(argument)
    parser.add_argument("--shards", type=int, help="of the surface `counters`")
    options = parser.parse_args()
    running = Release(options.url)
    configure(running, options.shards)
    teach(running)
    record(running, options.redis_url, options.archive, Path(options.folder))
