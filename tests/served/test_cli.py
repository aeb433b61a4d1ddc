import json
import re
import shutil
import subprocess
import sys
import tomllib

from loadtest.servers import RANKVANE, ROOT, Server
from tests.support.commands import rankvane
from tests.support.features import HOSTILE


def test_apply_shows_the_change_and_asks_before_changing_a_policy(shadow, tmp_path):
    file = tmp_path / "surfaces.toml"
    text = f'[surfaces.{shadow.name}]\npolicy = {{ name = "ucb" }}\n\n[surfaces.new.policy]\nname = "incoming"\n'
    file.write_text(text, encoding="utf-8-sig", newline="\r\n")
    words = "apply", file, "--data-dir", shadow.server.folder

    assert "holdout: 0.0 -> 0.05" in rankvane(*words, "--dry-run").stdout
    unanswered = rankvane(*words)
    assert unanswered.returncode == 1 and "--yes" in unanswered.stderr
    assert shadow.report()["config"]["policy"]["name"] == "incoming"
    assert shadow.server.api("GET", "surfaces/new").status_code == 404

    printed = json.loads(rankvane(*words, "--json", answer="y\n").stdout)
    assert printed["applied"] and set(printed["changes"]) == {shadow.name, "new"}
    assert shadow.report()["config"]["policy"]["name"] == "ucb"
    assert "already matches" in rankvane(*words).stdout


def test_status_prints_a_table_or_json(frontend):
    frontend.select()
    words = "status", "--data-dir", frontend.server.folder
    assert re.search(rf"{frontend.name} +thompson +1 ", rankvane(*words).stdout)
    printed = json.loads(rankvane(*words, "--json").stdout)
    assert printed["open"] >= printed["surfaces"][frontend.name]["decisions"] == 1


def test_a_features_name_is_escaped_in_tables_and_settings(shadow):
    pages = [[{"id": at, "features": {HOSTILE: page - at}} for at in range(10)] for page in range(40)]
    shadow.select_many([{"candidates": each} for each in pages])
    printed = rankvane("weights", "fit", "--surface", shadow.name, "--data-dir", shadow.server.folder).stdout
    assert all(map(str.isprintable, printed.split("\n")))
    assert list(tomllib.loads(printed.splitlines()[-1])["policy"]["weights"]) == [HOSTILE]


def test_an_installed_copy_serves_outside_the_checkout(tmp_path):
    source, installed = tmp_path / "source", tmp_path / "installed"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "*.egg-info", "build"))
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "-t", installed, source], check=True)
    assert (installed / "rankvane" / "py.typed").exists()
    server = Server(environment={"PYTHONPATH": str(installed)})
    server.command[: len(RANKVANE)] = [str(installed / "bin" / "rankvane")]
    with server:
        assert server.http.post("/select", json={"candidates": [1]}).json()["decision_id"]
        assert [server.http.get(path).status_code for path in ("/", "/static/main.js", "/static/plotly.js")] == [
            200
        ] * 3
