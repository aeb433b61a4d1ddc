import csv
import json
import re
import shutil
import subprocess
import sys
import tomllib

import pytest

from loadtest.servers import RANKVANE, ROOT, Server, clean_environment


def rankvane(*words, answer=""):
    command = [*RANKVANE, *map(str, words)]
    return subprocess.run(command, env=clean_environment(), input=answer, capture_output=True, text=True, timeout=120)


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


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[surfaces.a", "not valid TOML"),
        ("[surface.a]", "[surfaces.NAME]"),
        ('[surfaces.a]\npolicy = {name = "ucb"}\nholdout = "5%"', "holdout"),
        ('[surfaces."a/b"]\npolicy = {name = "ucb"}', "name"),
    ],
)
def test_apply_names_what_is_wrong_with_a_file(tmp_path, text, cause):
    (tmp_path / "bad.toml").write_text(text)
    [line] = rankvane("apply", tmp_path / "bad.toml", "--data-dir", tmp_path).stderr.splitlines()
    assert cause in line


def test_status_prints_a_table_or_json(frontend):
    frontend.select()
    words = "status", "--data-dir", frontend.server.folder
    assert re.search(rf"{frontend.name} +thompson +1 ", rankvane(*words).stdout)
    printed = json.loads(rankvane(*words, "--json").stdout)
    assert printed["open"] >= printed["surfaces"][frontend.name]["decisions"] == 1


def test_simulate_prints_figures_and_saves_a_plot(tmp_path):
    words = "simulate", "--searches", 5000, "--queries", 20, "--user", "cascade", "--plot", tmp_path / "plot.png"
    figures = json.loads(rankvane(*words, "--json").stdout)["policies"]
    assert figures["incoming"]["lift"] == 0 < figures["thompson"]["final_lift"]
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    assert "clicks lost" in rankvane(*words, "--policy", '{"name": "ucb", "optimism": 0.1}').stdout
    assert "thompson" in rankvane(*words, "--policy", "magic").stderr


HOSTILE = "a\x1b]0;title\x07\x7f\x9b2\u202e\u2066b"
SHOWN = r"a\u001b]0;title\u0007\u007f\u009b2\u202e\u2066b"


def test_export_and_errors_write_no_control_character_raw(tmp_path):
    log, output, document = tmp_path / "log.jsonl", tmp_path / "out.csv", f"={HOSTILE}\r\n\u00e9"
    log.write_text(json.dumps({"query": HOSTILE, "results": [document], "clicks": [document]}))
    printed = rankvane("export", log).stdout
    rankvane("export", log, "-o", output)
    assert output.read_text(encoding="utf-8") == printed
    assert list(csv.reader(printed.splitlines()))[1][:2] == [SHOWN, f"'={SHOWN}\\u000d\\u000a\u00e9"]

    printed = rankvane("export", log, "--json").stdout
    [judgment] = json.loads(printed)["judgments"]
    assert printed.rstrip().isprintable() and (judgment["query"], judgment["document"]) == (HOSTILE, document)

    log.write_text(json.dumps({"results": ["a"], "rewards": {HOSTILE: {"a": 1}}}))
    assert SHOWN in rankvane("export", log, "--metric", "purchase").stderr


def test_a_features_name_is_escaped_in_tables_and_settings(shadow):
    pages = [[{"id": at, "features": {HOSTILE: page - at}} for at in range(10)] for page in range(40)]
    shadow.select_many([{"candidates": each} for each in pages])
    printed = rankvane("weights", "fit", "--surface", shadow.name, "--data-dir", shadow.server.folder).stdout
    assert all(map(str.isprintable, printed.split("\n")))
    assert list(tomllib.loads(printed.splitlines()[-1])["policy"]["weights"]) == [HOSTILE]


@pytest.mark.parametrize(
    ("module", "heavy"),
    [
        ("cli.main", {"numpy", "redis", "httpx"}),
        ("server.process.gunicorn_app", {"scipy.special", "scipy.optimize", "matplotlib"}),
    ],
)
def test_heavy_imports_stay_out_of_help_and_workers(module, heavy):
    code = f"import sys, rankvane.{module}; print(*sys.modules)"
    assert not heavy & set(subprocess.check_output([sys.executable, "-c", code], text=True).split())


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
