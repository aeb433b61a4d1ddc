import os
import shutil

import httpx
import pytest

from loadtest.servers import free_port, running, wait_for

NGINX = """
daemon off; master_process off; pid nginx.pid; events {}
http {
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path f; uwsgi_temp_path u; scgi_temp_path s;
    server { listen 127.0.0.1:PORT; location / { proxy_pass UPSTREAM; } }
}
"""


@pytest.fixture
def proxy(server, tmp_path):
    port, program = free_port(), shutil.which("nginx", path=os.environ["PATH"] + ":/usr/sbin")
    (tmp_path / "nginx.conf").write_text(NGINX.replace("PORT", str(port)).replace("UPSTREAM", server.url))
    with (
        running([program, "-p", str(tmp_path), "-c", "nginx.conf", "-e", "stderr"]),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=30, trust_env=False) as http,
    ):
        wait_for(lambda: http.get("/healthz"), "nginx")
        yield http


def test_a_purchase_needs_the_key_behind_a_bare_proxy_and_without_one(frontend_with, proxy):
    frontend = frontend_with(rewards={"click": 1, "purchase": 20})
    click = {"decision_id": frontend.select()["decision_id"], "document": "a"}
    purchase, key = click | {"type": "purchase"}, {"Authorization": f"Bearer {frontend.server.api_key}"}
    for http in proxy, frontend.server.http:
        assert http.post("/click", json=click).status_code == 202
        assert http.post("/click", json=purchase).status_code == 401
        assert http.post("/click", json=[purchase]).json()[0]["error"]["code"] == "unauthorized"
    frontend.await_read()
    assert frontend.report()["conversions"] == 0
    assert proxy.post("/click", json=purchase, headers=key).status_code == 202


def test_a_foreign_page_cannot_search_without_the_key(frontend):
    server, body = frontend.server, {"surface": frontend.name, "candidates": ["a"]}
    rebound = {"Origin": "http://127.0.0.1.shop.example:8400", "Host": "127.0.0.1.shop.example:8400"}
    for page in {"Origin": "https://shop.example"}, {"Origin": "null"}, {"Origin": "http://127.0.0.1:1"}, rebound:
        for content in body, [body]:
            response = server.http.post("/select", json=content, headers=page | {"Content-Type": "text/plain"})
            assert response.status_code == 401
    assert frontend.counters() == {}
    for allowed in {"Origin": server.url}, rebound | {"Authorization": f"Bearer {server.api_key}"}:
        assert server.http.post("/select", json=body, headers=allowed).json()["decision_id"]
