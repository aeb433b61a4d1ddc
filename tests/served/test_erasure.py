"""When `rankvane forget` succeeds, the person is gone from every file. When they may not be, it fails."""

import shutil

import pyarrow.parquet as pq
import pytest

from loadtest.drills.audit import SHARED_TOKEN
from loadtest.servers import Server, wait_for
from tests.support.commands import rankvane
from tests.support.frontend import Frontend, archived

SECRET = "xq7zv9kw3j"


def forget(server, *more):
    (server.folder / "operator-token").write_text(server.token)
    return rankvane("forget", "--user", "gone", "--data-dir", server.folder, *more)


def queries(folder):
    return sorted(
        query for file in folder.glob("decisions/*/*/*.parquet") for query in pq.read_table(file)["query"].to_pylist()
    )


def search_and_archive(server, **settings):
    frontend = Frontend(server, click_window_s=0.2, **settings)
    frontend.select(user="gone", query=SECRET), frontend.select(user="stays", query="lamp")
    frontend.await_archived()
    return frontend


def test_forget_leaves_nothing_in_redis_or_its_files_and_spares_everyone_else(own_server):
    server, rewards = own_server, {"click": 1, "buy": 1}
    frontend = search_and_archive(server, rewards=rewards)
    arms = {"a": {"name": "incoming"}, "b": {"name": "random"}}
    frontend.configure(click_window_s=0.5, rewards=rewards)
    server.api("PUT", "experiments/e", json={"surface": frontend.name, "method": "ab", "arms": arms})
    answers = frontend.select_many([{"candidates": ["a"], "user": each, "query": each} for each in ("gone", "stays")])
    frontend.click_many(answers, "a"), frontend.await_settled(), frontend.click_many(answers, "a", type="buy")
    [hashed] = {row["user"] for row in archived(frontend) if row["query"] == SECRET}
    lasting = Frontend(server, policy={"name": "ridge"})
    candidates = [{"id": "a", "features": {"x": 1}}, {"id": "b", "features": {"x": 2}}]
    _, open_one = lasting.select_many(
        [
            {"candidates": candidates, "user": user, "query": query}
            for user, query in (("gone", SECRET), ("stays", "desk"))
        ]
    )
    modelled = Frontend(server, policy={"name": "thompson", "model": "glm"}, click_window_s=0.1)
    modelled.select_many([{"candidates": ["a"], "user": "gone", "context": {"email": SECRET}}] * 3)
    modelled.await_archived()
    (server.folder / "cut").mkdir()
    (server.folder / "cut" / "tail").write_text(SECRET)

    def holders():
        return [file for file in server.folder.rglob("*") if file.is_file() and SECRET.encode() in file.read_bytes()]

    assert any("appendonly" in file.name for file in holders())
    assert forget(server).stdout == "Erased.\n"
    assert holders() == [] and queries(server.folder / "archive") == ["lamp", "stays"]
    redis = server.redis()
    kept = [each for key in redis.keys("*:rewards:*") + redis.keys("*:people:*") for each in redis.hgetall(key).items()]
    assert kept and not any(bytes.fromhex(hashed) in value for _, value in kept)
    assert [each["decision_id"] for each in archived(frontend, "conversions")] == [answers[1]["decision_id"]]

    assert lasting.click(open_one, "a").status_code == 202
    lasting.select(user="gone", query="later")
    lasting.configure(policy={"name": "ridge"}, click_window_s=0.1)
    assert [(row["query"], len(row["rewards"])) for row in archived(lasting)] in (
        [("desk", 1), ("later", 0)],
        [("later", 0), ("desk", 1)],
    )
    for name in "1-0", "nonsense", "9" * 30 + "-0":
        assert server.api("GET", f"forget/{name}").status_code == 404


def test_an_earlier_archive_is_erased_while_the_archive_is_off_and_a_restored_one_catches_up(tmp_path):
    with Server(folder=tmp_path / "data") as server:
        search_and_archive(server)
    shutil.copytree(server.folder / "archive", tmp_path / "copy")
    with Server("--archive", "off", folder=server.folder) as server:
        assert forget(server).returncode == 0
        assert queries(server.folder / "archive") == ["lamp"]
    with Server("--archive", str(tmp_path / "copy"), folder=server.folder):
        wait_for(lambda: queries(tmp_path / "copy") == ["lamp"], "the copy to catch up")


def test_every_replicas_own_archive_is_erased_or_named(redis_url, tmp_path):
    def replica(name):
        return Server("--redis", redis_url, "--workers", "1", folder=tmp_path / name, environment=SHARED_TOKEN)

    with replica("one") as one:
        search_and_archive(one)
        wait_for((one.folder / "archive" / "_erasures.json").exists, "the archive to be known")
    # From the other replica's machine, this folder cannot be seen.
    one.folder.rename(tmp_path / "elsewhere")
    with replica("two") as two:
        search_and_archive(two)
        erasure = two.api("POST", "forget", json={"user": "gone"}).json()["id"]
        wait_for(lambda: queries(two.folder / "archive") == ["lamp"], "its own archive")
        report = two.read(f"forget/{erasure}")
        [(name, place)] = report["archives"].items()
        assert report["state"] == "pending" and str(one.folder) in place
        assert forget(two, "--lost-archive", name).returncode == 0
        with replica("elsewhere") as one:
            wait_for(lambda: queries(one.folder / "archive") == ["lamp"], "the archive that came back")


@pytest.mark.parametrize("secret_is_lost", [False, True])
def test_after_redis_has_been_lost_forget_works_or_says_that_it_cannot(tmp_path, secret_is_lost):
    with Server("--workers", "1", folder=tmp_path) as server:
        search_and_archive(server)
    shutil.rmtree(tmp_path / "appendonlydir")
    if secret_is_lost:
        (tmp_path / "secrets").rename(tmp_path / "saved")
        with Server("--workers", "1", folder=tmp_path) as server:
            failed = forget(server)
            assert failed.returncode == 1 and "secret that this deployment has lost" in failed.stderr
        (tmp_path / "saved").rename(tmp_path / "secrets")
    with Server("--workers", "1", folder=tmp_path) as server:
        assert forget(server).returncode == 0
    assert queries(tmp_path / "archive") == ["lamp"]


def test_a_damaged_file_is_named_and_holds_up_no_other(own_server):
    frontend, archive = search_and_archive(own_server), own_server.folder / "archive"
    file = min(archive.glob("decisions/*/*/*.parquet"))
    whole = file.read_bytes()
    damaged = [file.with_name("0.parquet"), file.with_name("1.parquet")]
    damaged[0].write_bytes(whole[:100])
    damaged[1].write_bytes(whole[:4] + bytes(600) + whole[604:])

    failed = forget(own_server)
    assert failed.returncode == 1 and "0.parquet is not readable" in failed.stderr and "2 files" in failed.stderr
    assert "0.parquet" in frontend.backlog()["archive_error"]
    exported = rankvane("export", archive)
    assert {line.split(",")[0] for line in exported.stdout.split()} == {"query", "lamp"}
    assert all(each.name in exported.stderr for each in damaged)
    for each in damaged:
        each.unlink()
    wait_for(lambda: not frontend.backlog()["archive_error"], "the erasure to finish")
