"""This program follows the README's "Your first search" on a real server, and checks what it promises."""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from loadtest.servers import ROOT, Server, clean_environment, wait_for


def code_blocks():
    section = (ROOT / "README.md").read_text(encoding="utf-8").split("\n## Your first search\n")[1].split("\n## ")[0]
    return re.findall(r"^```\w+\n(.*?)^```", section, re.MULTILINE | re.DOTALL)


def swap(text, old, new):
    """A README that no longer has `old` must not send the walk-through to a server that is not its own."""
    assert old in text, f"the README has no {old} in {text}"
    return text.replace(old, new)


def walk_through(server, folder):
    def run(command):
        print(f"$ {command}", flush=True)
        environment = clean_environment({"RANKVANE_DATA_DIR": str(server.folder), "no_proxy": "*"})
        return subprocess.check_output(command, shell=True, cwd=folder, env=environment, text=True, timeout=120)

    def curl(command):
        return json.loads(run(swap(command, "localhost:8400", server.url)))

    calls, script, commands = code_blocks()
    (folder / ".venv").symlink_to(sys.prefix)

    select, selected, click, clicked = filter(None, calls.splitlines())
    answer = curl(select)
    assert answer == json.loads(selected.lstrip("# ")) | {"decision_id": answer["decision_id"]}, answer
    assert curl(swap(click, "PASTE IT HERE", answer["decision_id"])) == json.loads(clicked.lstrip("# "))

    (folder / "try.py").write_text(swap(script, "Client()", f"Client({server.url!r})"), encoding="utf-8")
    assert (printed := run(".venv/bin/python try.py")).startswith("['browser', "), printed
    wait_for(lambda: "chrome" in [each["query"] for each in server.read("queries/top")["busiest"]], "the query")
    for path in "/", "/static/plotly.js", "/metrics", "/openapi.json":
        server.http.get(path).raise_for_status()

    status, simulate = commands.splitlines()
    assert re.search(r"Learner +running.*default +thompson +\d\d +\d\d ", printed := run(status), re.DOTALL), printed
    assert "thompson" in run(swap(simulate, "rankvane simulate", "rankvane simulate --searches 2000"))
    assert (folder / "simulation.png").stat().st_size

    # The README's searches stay open for ten minutes, so the archive's libraries would go untried.
    server.configure(click_window_s=1)
    server.await_settled()
    assert "chrome,browser," in run(".venv/bin/rankvane export")
    assert "Traceback" not in (output := server.log_file.read_text()), output


if __name__ == "__main__":
    with Server() as running, tempfile.TemporaryDirectory() as scratch:
        walk_through(running, Path(scratch))
    print("The README's walk-through holds.")
