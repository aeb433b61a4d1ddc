from loadtest.servers import wait_for
from tests.support.frontend import Frontend

ZEROS = bytes(4096)
LOST = b"*3\r\n$3\r\nSET\r\n$4\r\nlost\r\n$1\r\n1\r\n"


def append(server, tail):
    [file] = server.folder.glob("appendonlydir/*.incr.aof")
    with file.open("ab") as stream:
        stream.write(tail)


def copies(server):
    return [file.read_bytes() for file in sorted((server.folder / "cut").iterdir())]


def test_serve_starts_after_a_power_cut_and_keeps_what_it_cut(own_server):
    server, frontend = own_server, Frontend(own_server)
    answer = frontend.select()
    server.stop()
    append(server, ZEROS)
    for name in "processes.json", "operator-token", "api-key", "address":
        (server.folder / name).write_bytes(bytes(44))
    server.start()
    assert wait_for(lambda: frontend.click(answer, "a").status_code == 202, "the decision")
    assert frontend.counters()["a"] == {"impressions": 1, "clicks": 1}
    assert server.api_key.isprintable() and (server.folder / "address").read_text() == server.url
    [copy] = (server.folder / "cut").iterdir()
    assert copy.read_bytes() == ZEROS and copy.stat().st_mode & 0o077 == 0
    assert str(copy) in server.log_file.read_text()

    # A Redis that fails after the start-up wait is mended when it is revived.
    tails = [LOST[:20] + ZEROS + LOST, b"*1\r\n$5\r\nMULTI\r\n" + LOST + ZEROS, LOST[:-4]]
    for tail in tails:
        redis = server.child("redis.sock")
        redis.suspend()
        wait_for(lambda redis=redis: redis.status() == "stopped", "Redis to stop")
        append(server, tail)
        redis.kill()
        wait_for(lambda tail=tail: copies(server)[-1].endswith(tail), "the cut")
        wait_for(lambda: frontend.select()["decision_id"], "a logged search")
    assert len(copies(server)) == 4 and not server.redis().exists("lost")
