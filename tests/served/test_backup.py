"""Backup and restore, by the steps in docs/operate.md."""

import shutil
import subprocess

from loadtest.servers import Server
from tests.support.frontend import Frontend, archived

CLI = shutil.which("redis-cli") or "valkey-cli"


def test_a_backup_of_a_running_server_restores_its_state_and_archives_nothing_twice(own_server, tmp_path):
    frontend, requests = Frontend(own_server, click_window_s=2), [{"candidates": ["a", "b"], "query": "q"}] * 50
    first = frontend.select_many(requests)
    frontend.click_many(first[:20], "b")
    backed_up = frontend.counters("q")
    subprocess.run([CLI, "-s", own_server.folder / "redis.sock", "--rdb", tmp_path / "backup.rdb"], check=True)
    # These settle after the backup, and together with its open decisions, so the archive is ahead of it.
    frontend.select_many(requests)
    frontend.await_archived()
    restored = tmp_path / "restored"
    shutil.copytree(own_server.folder / "archive", restored / "archive")
    shutil.copy(tmp_path / "backup.rdb", restored / "appendonly.aof")

    with Server(folder=restored) as frontend.server:
        assert frontend.counters("q") == backed_up and frontend.report()["decisions"] == 50
        # Not 404: the key that signs decisions has come along.
        assert frontend.click(first[0], "a").status_code == 410
        frontend.select_many(requests)
        frontend.await_archived()
        ids = [row["decision_id"] for row in archived(frontend)]
    assert len(ids) == len(set(ids)) == 150
