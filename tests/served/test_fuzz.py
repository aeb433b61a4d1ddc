"""Schemathesis, against the server's own OpenAPI document."""

import subprocess
import sys
from pathlib import Path

from loadtest.servers import Server

# With no learner, imports pile up until they get their 503.
SETTINGS = """
checks.not_a_server_error.expected-statuses = ["2xx", "4xx", "503"]

[[operations]]
include-path = "/api/weights"
parameters = { surface = "ranked" }
"""


def test_no_route_fails_or_departs_from_its_schema(tmp_path, request):
    (tmp_path / "schemathesis.toml").write_text(SETTINGS)
    effort = ["--phases", "fuzzing", "--max-examples", "5"]
    if request.config.getoption("--thorough"):
        effort = ["--phases", "coverage,fuzzing", "--max-examples", "100"]
    # A learner would poll any feed that is generated.
    with Server("--no-learner", "--workers", "1") as server:
        server.configure("ranked", policy={"name": "pdgd", "weights": {"price": 1}})
        command = [
            *(Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json", *effort),
            *("--header", f"Authorization: Bearer {server.token}", "--seed", "1", "--workers", "1"),
            *("--checks", "not_a_server_error,status_code_conformance,response_schema_conformance"),
        ]
        finished = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert finished.returncode == 0, finished.stdout[-8000:]
        assert "Traceback" not in server.log_file.read_text()
