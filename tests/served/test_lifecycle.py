import shutil
import signal
import socket
import stat
import subprocess
from contextlib import suppress

import psutil
import pytest

from loadtest.servers import RANKVANE, Server, clean_environment, plain_redis, wait_for
from rankvane.store.redis.embedded import machine_bytes
from tests.support.frontend import Frontend
from tests.support.raw_http import connect, request, statuses


def descendants(server):
    return psutil.Process(server.process.pid).children(recursive=True)


def ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def start_error(folder, *options, **environment):
    command = [*RANKVANE, "serve", "--port", "0", "--data-dir", str(folder), *options]
    done = subprocess.run(command, env=clean_environment(environment), capture_output=True, text=True, timeout=60)
    [line] = done.stderr.splitlines()
    assert done.returncode == 1
    return line


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_drains_requests_and_stops_everything(own_server, number):
    wait_for(lambda: len(own_server.workers()) == 3, "both search workers and the one for Flask")
    children = descendants(own_server)
    with connect(own_server) as in_flight:
        in_flight.sendall(request())
        in_flight.recv(1000)
        in_flight.sendall(request()[:-5])
        own_server.process.send_signal(number)
        wait_for(lambda: socket.socket().connect_ex(in_flight.getpeername()), "the port to close")
        in_flight.sendall(request()[-5:])
        answer = in_flight.makefile("rb").read()
    assert statuses(answer) == [200] and b'"degraded":false' in answer
    assert own_server.process.wait(30) == 0
    assert len(children) == 6 and all(map(ended, children))


@pytest.mark.parametrize("victims", ["everything", "the supervisor", "the supervisor and gunicorn"])
def test_the_same_command_starts_again_after_kill_9(own_server, victims):
    frontend, token, children = Frontend(own_server), own_server.token, descendants(own_server)
    answer, key = frontend.select(), own_server.api_key
    others = {"everything": children, "the supervisor": []}.get(victims, [own_server.child("gunicorn_app")])
    for process in own_server.process, *others:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    own_server.process.wait()
    own_server.start()
    assert (own_server.token, own_server.api_key) == (token, key) and all(map(ended, children))
    assert wait_for(lambda: frontend.click(answer, "a"), "an answer").status_code == 202
    assert frontend.counters()["a"] == {"impressions": 1, "clicks": 1}


def test_a_killed_gunicorn_is_replaced(own_server):
    workers = own_server.workers()
    own_server.child("gunicorn_app").kill()
    wait_for(lambda: all(map(ended, workers)), "the orphans to leave")
    assert own_server.http.post("/select", json={"candidates": [1]}).json()["decision_id"]


def test_defaults_are_private_and_fit_the_disk(own_server):
    server = own_server
    [rewrite_at] = server.redis().config_get("auto-aof-rewrite-min-size").values()
    assert int(rewrite_at) == min(512 << 20, shutil.disk_usage(server.folder).total // 16)
    for file in "operator-token", "api-key", "redis.sock", ".":
        assert stat.S_IMODE((server.folder / file).stat().st_mode) & 0o077 == 0
    listening = {
        each.laddr.ip
        for process in descendants(server)
        for each in process.net_connections("tcp")
        if each.status == psutil.CONN_LISTEN
    }
    assert listening == {"127.0.0.1"}
    output = server.log_file.read_text()
    assert server.token not in output and server.api_key not in output and str(server.folder / "api-key") in output


def test_a_long_data_folder_a_missing_locale_and_kubernetes_variables_do_no_harm(tmp_path):
    environment = {"RANKVANE_PORT": "tcp://10.0.0.1:8400", "LANG": "xx_XX.UTF-8", "LC_ALL": "xx_XX.UTF-8"}
    with Server(folder=tmp_path / ("d \u00e9" * 50), environment=environment) as server:
        assert server.http.post("/select", json={"candidates": [1]}).json()["decision_id"]
        command = [*RANKVANE, "status", "--data-dir", str(server.folder)]
        assert server.url in subprocess.check_output(command, env=server.environment, text=True)


def test_each_obstacle_gets_one_line_that_says_what_to_do(server, tmp_path):
    assert "--port" in start_error(tmp_path, "--port", str(server.http.base_url.port))
    assert "in use by another" in start_error(server.folder)
    assert "Install" in start_error(tmp_path, PATH=str(tmp_path))
    assert "RANKVANE_API_KEY" in start_error(tmp_path, "--host", "0.0.0.0")
    assert "RANKVANE_OPERATOR_TOKEN" in start_error(tmp_path, "--redis", "unix:///nowhere")
    assert "not valid" in start_error(tmp_path, "--redis", "localhost", RANKVANE_OPERATOR_TOKEN="t")
    assert "--data-dir" in start_error(server.folder / "operator-token" / "below")
    with plain_redis("--maxmemory-policy", "allkeys-lru") as url:
        assert "noeviction" in start_error(tmp_path, "--redis", url, RANKVANE_OPERATOR_TOKEN="t")


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/", {"memory.max": 4096}),
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": 4096, "memory.max": 8192}),
        (
            "5:cpu:/x\n4:memory:/a\n0::/",
            {"memory/a/memory.limit_in_bytes": 4096, "memory/memory.limit_in_bytes": 2**63},
        ),
        ("4:memory:/docker/unseen", {"memory/memory.limit_in_bytes": 4096}),
    ],
)
def test_the_lowest_limit_of_any_control_group_is_the_machines_memory(tmp_path, groups, files):
    assert machine_bytes(tmp_path) == psutil.virtual_memory().total
    for name, text in {"proc/self/cgroup": groups, **{f"sys/fs/cgroup/{name}": files[name] for name in files}}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert machine_bytes(tmp_path) == 4096
