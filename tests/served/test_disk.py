"""The archive and the disk that it shares with Redis."""

import subprocess
from contextlib import suppress

import pytest

from loadtest.load import search
from loadtest.servers import Server, wait_for
from tests.support.frontend import Frontend, archived, metrics


@pytest.fixture
def small_disk(tmp_path):
    if subprocess.call(["mount", "-t", "tmpfs", "-o", "size=100m", "test", tmp_path]):
        pytest.skip("it needs the right to mount a file system")
    yield tmp_path
    subprocess.call(["umount", tmp_path])


def test_the_archive_warns_then_leaves_redis_a_reserve_and_loses_nothing(small_disk):
    with Server("--workers", "1", folder=small_disk / "data") as server:
        frontend, batch = Frontend(server, click_window_s=0.2), [search(query) for query in range(500)]
        frontend.select_many(batch), frontend.await_archived()
        days = wait_for(lambda: server.read("status")["archive_days_until_full"], "a forecast")
        assert 0 < days < 7 and metrics(server)["rankvane_archive_days_until_full",] < 7

        (small_disk / "ballast").write_bytes(bytes(75 << 20))
        frontend.select_many(batch)
        assert "left for Redis" in wait_for(lambda: frontend.backlog()["archive_error"], "the alarm")
        assert not frontend.select()["degraded"]

        with suppress(OSError), (small_disk / "ballast").open("ab", buffering=0) as ballast:
            while True:
                ballast.write(bytes(4096))
        wait_for(lambda: frontend.select(learn=True, query="full")["degraded"], "logging to stop")
        wait_for(lambda: server.redis().info("persistence")["aof_last_write_status"] == "err", "Redis to fail")
        assert not server.read("status")["logging"] and metrics(server)["rankvane_archive_failing", frontend.name] == 1

        (small_disk / "ballast").unlink()
        assert len([row for row in archived(frontend) if row["query"] != "full"]) == 1001


def test_beyond_a_size_limit_the_oldest_files_go():
    with Server("--workers", "1", "--archive-gb", "0.0002") as server:
        frontend, names = Frontend(server, click_window_s=0.1), []
        for _ in range(8):
            frontend.select_many([search(query) for query in range(250)]), frontend.await_archived()
            names += sorted(set(server.folder.glob("archive/decisions/*/*/*.parquet")) - set(names))
        wait_for(lambda: sum(each.stat().st_size for each in names if each.exists()) <= 200_000, "the limit")
        kept = [each.exists() for each in names]
        assert kept == sorted(kept) and not kept[0] and kept[-1]
