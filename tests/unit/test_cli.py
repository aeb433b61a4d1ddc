"""The commands that need no server."""

import csv
import json
import subprocess
import sys

import pytest

from tests.support.commands import rankvane
from tests.support.features import HOSTILE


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


def test_simulate_prints_figures_and_saves_a_plot(tmp_path):
    words = "simulate", "--searches", 5000, "--queries", 20, "--user", "cascade", "--plot", tmp_path / "plot.png"
    figures = json.loads(rankvane(*words, "--json").stdout)["policies"]
    assert figures["incoming"]["lift"] == 0 < figures["thompson"]["final_lift"]
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    assert "clicks lost" in rankvane(*words, "--policy", '{"name": "ucb", "optimism": 0.1}').stdout
    assert "thompson" in rankvane(*words, "--policy", "magic").stderr


SHOWN = r"a\u001b]0;title\u0007\u007f\u009b2\u202e\u2066b"


def test_export_and_errors_write_no_control_character_raw(tmp_path):
    log, output, document = tmp_path / "log.jsonl", tmp_path / "out.csv", f"={HOSTILE}\r\n\u00e9"
    log.write_text(json.dumps({"query": HOSTILE, "results": [document], "clicks": [document]}))
    printed = rankvane("export", log).stdout
    rankvane("export", log, "-o", output)
    assert output.read_text(encoding="utf-8") == printed
    # A query's normal form has no direction marks.
    query = SHOWN.replace("\\u202e\\u2066", "")
    assert list(csv.reader(printed.splitlines()))[1][:2] == [query, f"'={SHOWN}\\u000d\\u000a\u00e9"]

    printed = rankvane("export", log, "--json").stdout
    [judgment] = json.loads(printed)["judgments"]
    assert printed.rstrip().isprintable()
    assert (judgment["query"], judgment["document"]) == (HOSTILE.replace("\u202e\u2066", ""), document)

    log.write_text(json.dumps({"results": ["a"], "rewards": {HOSTILE: {"a": 1}}}))
    assert SHOWN in rankvane("export", log, "--metric", "purchase").stderr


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


def test_simulate_plays_the_shifting_world(tmp_path):
    words = "--world", "shifting", "--searches", 20_000, "--queries", 2, "--shown", 3, "--plot", tmp_path / "plot.svg"

    def lost(mode):
        figures = json.loads(rankvane("simulate", *words, "--events", mode, "--json").stdout)
        return figures["policies"][f"thompson, {mode}"]["clicks_lost"]

    assert lost("classifier") < 0.8 * lost("off")
