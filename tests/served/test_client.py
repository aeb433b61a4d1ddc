import socket

import numpy as np

from loadtest.servers import free_port
from rankvane.client import Client
from rankvane.contract.messages import Candidate, SelectAnswer


def test_the_client_selects_and_clicks(shadow):
    with Client(shadow.server.url, timeout_s=10) as client:
        answer = client.select(["a", Candidate(7, {"price": 2.5}), "c"], surface=shadow.name, query="q", k=2)
        assert (answer.results, answer.degraded) == (["a", 7], False)
        assert client.click(answer.decision_id, 7)
        assert not client.click(answer.decision_id, "c")
    assert shadow.counters("q")["7"]["clicks"] == 1


def test_a_dead_server_gives_the_callers_order_with_pins():
    with Client(f"http://127.0.0.1:{free_port()}") as client:
        answer = client.select(["a", "b", Candidate("c"), "a"], k=2, pinned={"c": 1})
        assert answer == SelectAnswer(None, ["c", "a"], True)
        assert not client.click(answer.decision_id, "a") and not client.click("id", "a")


def test_a_hung_server_is_waited_for_once_and_then_skipped(caplog):
    with socket.create_server(("127.0.0.1", 0)) as hung, Client(f"http://127.0.0.1:{hung.getsockname()[1]}") as client:
        assert [client.select([1, 2]).results for _ in range(5)] == [[1, 2]] * 5
    assert caplog.text.count("Timeout") == 1


def test_a_refused_request_still_gets_its_results_and_says_why(server, caplog):
    with Client(server.url, timeout_s=10) as client:
        assert client.select(range(30)) == SelectAnswer(None, list(range(30)), True)
        assert client.select([1], query="\ud83d").results == [1]
    assert "`k` is required" in caplog.text


def test_the_fallback_reads_a_request_as_the_server_does(shadow):
    candidates = [{"id": "a"}, np.int64(2), Candidate(3, value=np.float32(1))]
    for url in shadow.server.url, f"http://127.0.0.1:{free_port()}":
        with Client(url, timeout_s=10) as client:
            answer = client.select(candidates, surface=shadow.name, pinned={3: 1})
        assert (answer.results, answer.degraded) == ([3, "a", 2], url != shadow.server.url)
