import gzip
import json
import re
import socket
from contextlib import ExitStack

import pytest

from loadtest.servers import Server, wait_for
from tests.support.raw_http import BODY, connect, request, statuses


def exchange(server, *parts):
    with connect(server) as client:
        for part in parts:
            client.sendall(part)
        client.shutdown(socket.SHUT_WR)
        return client.makefile("rb").read()


def test_pipelined_requests_are_answered_in_order(server):
    mixed = (
        request() + b"GET /healthz HTTP/1.1\r\n\r\n" + request(body=b"[]") + request(body=b"{") + request(path=b"/x")
    )
    assert statuses(exchange(server, mixed * 300)) == [200, 200, 200, 400, 404] * 300


def test_a_request_may_arrive_a_byte_at_a_time(server):
    assert statuses(exchange(server, *[bytes([byte]) for byte in request()])) == [200]


def test_an_offer_of_http2_is_declined_and_the_body_still_read(server):
    offer = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n"
    assert exchange(server, request(offer) + request()).count(b'"results":["a"]') == 2


def test_expect_continue_is_answered_before_the_body(server):
    with connect(server) as client:
        client.sendall(request(b"Expect: 100-continue\r\n").removesuffix(BODY))
        assert statuses(client.recv(100)) == [100]
        client.sendall(BODY)
        assert statuses(client.recv(1000)) == [200]


@pytest.mark.parametrize(
    ("raw", "status"),
    [
        (b"\x16\x03\x01 not http\r\n\r\n", 400),
        (request(b"Transfer-Encoding: chunked\r\n"), 400),
        (request(b"Content-Length: 2\r\n"), 400),
        (b"POST /select HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n", 413),
        (b"GET /healthz HTTP/1.1\r\nCookie: " + b"x" * 400_000, 431),
        (request(b"Cookie: %b\r\n" % (b"x" * 70_000)), 431),
        (b"GET http://localhost/select HTTP/1.1\r\n\r\n", 405),
        (b"GET /api//status HTTP/1.1\r\n\r\n", 404),
        (b"GET /select HTTP/1.1\r\n\r\n", 405),
        (b"CONNECT localhost:1 HTTP/1.1\r\n\r\n", 405),
        (b"GET /api/queries?query=%ff HTTP/1.1\r\n\r\n", 401),
    ],
    ids=range(11),
)
def test_broken_http_gets_a_json_error(server, raw, status):
    answer = exchange(server, raw)
    assert statuses(answer) == [status] and b'{"error":{"code":' in answer


def test_head_gets_no_body(server):
    assert exchange(server, b"HEAD /healthz HTTP/1.0\r\n\r\n").endswith(b"connection: close\r\n\r\n")


def test_silent_and_trickling_connections_are_closed(server):
    with connect(server) as silent, connect(server) as in_head, connect(server) as in_body:
        in_head.sendall(request()[:20])
        in_body.sendall(request()[:-5])
        assert statuses(in_body.makefile("rb").read()) == [408]
        assert silent.recv(1) == in_head.recv(1) == b""


def test_a_crowd_of_silent_connections_cannot_lock_out_a_search():
    server = Server("--workers", "1")
    server.command = ["bash", "-c", 'ulimit -n 128 && exec "$@"', "-", *server.command]
    with server, ExitStack() as stack:
        crowd = [stack.enter_context(connect(server)) for _ in range(200)]
        assert wait_for(lambda: server.http.post("/select", content=BODY), "an answer").status_code == 200
        assert crowd[0].recv(1) == b""


GZIP = b"Content-Encoding: gzip\r\n"


def test_every_route_takes_gzip(frontend):
    def post(path, text, **headers):
        headers["Content-Encoding"] = "GZip"
        return frontend.server.http.post(path, content=gzip.compress(text.encode()), headers=headers)

    [answer] = post("/select", f'[{{"surface": "{frontend.name}", "candidates": ["a"]}}]').json()
    assert post("/click", f'{{"decision_id": "{answer["decision_id"]}", "document": "a"}}').status_code == 202
    assert post("/api/news", '[{"title": "Zip"}]', Authorization=f"Bearer {frontend.server.token}").status_code == 202


def test_a_bad_encoding_is_named_and_spoils_no_later_request(server):
    packed, limit = gzip.compress(BODY), 8 << 20
    cases = [
        (request(b"Content-Encoding: br\r\n"), 415),
        (request(b"Content-Encoding: gzip, gzip\r\n", path=b"/api/news"), 415),
        (request(GZIP), 400),
        (request(GZIP, packed[:-3]), 400),
        (request(GZIP, packed * 2), 400),
        (request(GZIP, gzip.compress(BODY.ljust(limit + 1))), 413),
        (request(GZIP, gzip.compress(BODY.ljust(limit))), 200),
        (request(b"Content-Encoding: identity\r\n"), 200),
    ]
    answer = exchange(server, *[raw for raw, _ in cases])
    assert statuses(answer) == [status for _, status in cases]
    assert answer.count(b"invalid_gzip") == 3 and answer.count(b"Accept-Encoding: gzip") == 2


@pytest.fixture(scope="module")
def lone_worker():
    with Server("--workers", "1", "--no-learner") as server:
        yield server


def all_at_once(server, raw, count):
    """The workers are stopped while the requests arrive, so that they find them all in one turn."""
    with ExitStack() as stack:
        clients = [stack.enter_context(connect(server)) for _ in range(count)]
        for client in clients:
            client.sendall(b"HEAD /healthz HTTP/1.1\r\n\r\n")
            client.recv(1000)
        with ExitStack() as stopped:
            for worker in server.workers():
                worker.suspend()
                stopped.callback(worker.resume)
            for client in clients:
                client.sendall(raw)
                client.shutdown(socket.SHUT_WR)
        return [client.makefile("rb").read() for client in clients]


def test_many_inflated_bodies_share_one_allowance(lone_worker):
    raw = request(GZIP, gzip.compress(BODY.ljust(8 << 20)))
    refused = [b"too many large bodies" in answer for answer in all_at_once(lone_worker, raw, 60)]
    assert sum(refused) == 60 - 17
    assert statuses(exchange(lone_worker, raw)) == [200]


def test_arrays_are_shed_and_none_is_refused_once_a_part_is_logged(lone_worker):
    def logged():
        return sum(
            map(float, re.findall(r"^rankvane_decisions_total\S* (\S+)", lone_worker.http.get("/metrics").text, re.M))
        )

    searches = json.dumps([{"candidates": list(range(100)), "k": 10}] * 1000).encode()
    before, answers = logged(), all_at_once(lone_worker, request(GZIP, gzip.compress(searches)), 80)
    assert {status for answer in answers for status in statuses(answer)} == {200, 503}
    assert any(b'"degraded":true' in answer for answer in answers)
    assert logged() - before == sum(answer.count(b'"degraded":false') for answer in answers) > 0
