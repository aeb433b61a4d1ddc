"""The files in deploy/: the commands of compose.yaml run on loopback, and a real Prometheus scrapes the server."""

import itertools
import json
import math
import re
import subprocess
from contextlib import ExitStack
from functools import partial
from types import SimpleNamespace

import httpx
import pytest
import redis
import yaml

from loadtest.servers import RANKVANE, ROOT, Server, free_port, running, wait_for
from rankvane.store.redis.embedded import find_redis
from tests.support.frontend import Frontend

DEPLOY = ROOT / "deploy"
SECRETS = {name: name.lower() for name in ("REDIS_PASSWORD", "RANKVANE_API_KEY", "RANKVANE_OPERATOR_TOKEN")}


def load(name):
    return yaml.safe_load((DEPLOY / name).read_text())


SERVICES = load("compose.yaml")["services"]
ALERTS = {rule["alert"]: rule for group in load("prometheus/alerts.yml")["groups"] for rule in group["rules"]}
DASHBOARD = json.loads((DEPLOY / "grafana/dashboard.json").read_text())
TARGETS = [target for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]
PODS = {
    each["metadata"]["name"]: each["spec"]["template"]["spec"]
    for file in load("kubernetes/kustomization.yaml")["resources"]
    for each in yaml.safe_load_all((DEPLOY / "kubernetes" / file).read_text())
    if "template" in each.get("spec", {})
}

_users = itertools.count()


def interpolate(text):
    """As Compose does, for a user who has set only the secrets."""
    return re.sub(r"\$\{(\w+):([-?])(.*?)}", lambda found: found[3] if found[2] == "-" else SECRETS[found[1]], text)


def without_variables(query):
    return query.replace("$job", "rankvane").replace("$surface", ".*").replace("$__rate_interval", "1m")


class Prometheus:
    def __init__(self, stack, folder, target):
        config = load("prometheus/prometheus.yml")
        config["global"] = {"scrape_interval": "1s", "evaluation_interval": "500ms"}
        config["rule_files"] = [str(DEPLOY / "prometheus" / name) for name in config["rule_files"]]
        config["scrape_configs"][0]["static_configs"] = [{"targets": [target]}]
        (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        address = f"127.0.0.1:{free_port()}"
        options = f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/series", "--log.level=error"
        stack.enter_context(running(["prometheus", f"--web.listen-address={address}", *options]))
        self.http = stack.enter_context(httpx.Client(base_url=f"http://{address}", trust_env=False))

    def get(self, path, **parameters):
        answer = self.http.get(f"/api/v1/{path}", params=parameters)
        assert answer.is_success, answer.text
        return answer.json()["data"]

    def query(self, expression):
        return self.get("query", query=without_variables(expression))["result"]

    def alerts(self):
        return {alert["labels"]["alertname"] for alert in self.get("alerts")["alerts"]}


def send_traffic(shop, trial):
    """Most people click, but only where the order is the caller's. So `shop`, which turns it round, loses."""
    for frontend in shop, trial:
        request = {"candidates": ["a", "b"], "rankings": {"turned": ["b", "a"]}, "k": 1}
        answers = frontend.select_many([{**request, "user": next(_users)} for _ in range(800)])
        frontend.click_many(answers[:700], "a")
        frontend.click_many(answers[:200], "b")
        frontend.click_many(answers[:20], "a", type="buy")


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("deploy"), free_port()
    commands = {name: [interpolate(word) for word in SERVICES[name]["command"]] for name in PODS}
    server_variables, learner_variables = (
        {
            name: interpolate(value)
            .replace("@redis:6379", f"@127.0.0.1:{port}")
            .replace("/archive", f"{folder}/archive")
            for name, value in SERVICES[service]["environment"].items()
        }
        for service in ("server", "learner")
    )
    server = Server(*commands["server"][1:], environment=server_variables)
    server.http.headers["Authorization"] = f"Bearer {SECRETS['RANKVANE_API_KEY']}"
    with ExitStack() as started:
        # First, because it waits five seconds before it looks at its targets.
        prometheus = Prometheus(started, folder, server.url.removeprefix("http://"))
        place = "--bind", "127.0.0.1", "--port", str(port), "--dir", str(folder)
        store = started.enter_context(running([find_redis(), *commands["redis"][1:], *place]))
        wait_for(redis.Redis.from_url(server_variables["RANKVANE_REDIS"]).ping, "Redis")
        started.enter_context(running([*RANKVANE, *commands["learner"]], learner_variables))
        started.enter_context(server)
        wait_for(lambda: prometheus.http.get("/-/ready").is_success, "Prometheus")

        arms = {"old": {"name": "incoming"}, "new": {"name": "supplied", "ranking": "turned"}}
        settings = {"click_window_s": 2, "rewards": {"click": 1, "buy": 0}}
        shop, trial = Frontend(server, policy=arms["new"], holdout=0.5, **settings), Frontend(server, **settings)
        experiment = {"surface": trial.name, "method": "ab", "arms": arms}
        server.api("PUT", "experiments/trial", json=experiment).raise_for_status()
        for _ in range(3):
            send_traffic(shop, trial)
        wait_for(lambda: prometheus.query("rankvane_lift_high"), "a scrape with the lift")
        wait_for(lambda: prometheus.query("rankvane_experiment_effect_high"), "a scrape with the experiment")
        # A rate needs a rise between two scrapes.
        send_traffic(shop, trial)
        for name in "decisions", "conversions":
            wait_for(partial(prometheus.query, f"rate(rankvane_{name}_total[1m]) > 0"), "a later scrape")
        yield SimpleNamespace(prometheus=prometheus, server=server, shop=shop, store=store, port=port, folder=folder)


def test_every_dashboard_query_returns_numbers_and_the_labels_of_its_legend(stack):
    assert TARGETS
    for target in TARGETS:
        found = stack.prometheus.query(target["expr"])
        assert found and all(math.isfinite(float(each["value"][1])) for each in found), target["expr"]
        legend = set(re.findall(r"{{(\w+)}}", target.get("legendFormat", "")))
        assert all(set(each["metric"]) == legend for each in found), target["expr"]


def test_the_dashboards_variables_have_values(stack):
    values = {}
    for variable in DASHBOARD["templating"]["list"]:
        if variable["type"] == "query":
            selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            values[variable["name"]] = {each["metric"][label] for each in stack.prometheus.query(selector)}
    assert values == {"job": {"rankvane"}, "surface": set(stack.server.read("status")["surfaces"])}


def test_the_server_passes_its_kubernetes_probes_without_a_key(stack):
    [container] = PODS["server"]["containers"]
    for probe in "startupProbe", "readinessProbe", "livenessProbe":
        assert httpx.get(stack.server.url + container[probe]["httpGet"]["path"], trust_env=False).status_code == 200


def test_redis_wants_its_password_and_the_learner_fills_the_archive(stack):
    with pytest.raises(redis.AuthenticationError):
        redis.Redis("127.0.0.1", stack.port, retry=None).ping()
    found = redis.Redis("127.0.0.1", stack.port, password=SECRETS["REDIS_PASSWORD"]).config_get("maxmemory*", "append*")
    assert (found["maxmemory"], found["maxmemory-policy"], found["appendonly"]) == (str(1 << 30), "noeviction", "yes")
    assert wait_for(lambda: list(stack.folder.glob("archive/decisions/*/*/*.parquet")), "the archive")


def test_alerts_see_a_losing_policy_and_then_an_outage_and_name_only_real_series(stack):
    """It ends Redis, so it is the last to use the stack."""
    prometheus, [answer] = stack.prometheus, stack.shop.select_many([{"candidates": ["a"]}])
    # These depend on how busy the machine is, and on whether a scrape saw a surface's very first batch.
    chance = {"RankvaneSlowSearches", "RankvaneClicksRefused", "RankvaneNoClicks"}
    wait_for(lambda: prometheus.alerts() - chance == {"RankvaneLosingToHoldout"}, "the lift's alert alone")

    stack.store.terminate()
    stack.store.wait()
    outage = {"RankvaneRedisDown", "RankvaneDegradedAnswers", "RankvaneServerErrors"}

    def outage_is_seen():
        stack.shop.select_many([{"candidates": ["a"]}] * 50)
        assert stack.shop.click(answer, "a").status_code == 503
        return prometheus.alerts() - chance == outage

    wait_for(outage_is_seen, "the outage's alerts")
    assert {rule["health"] for group in prometheus.get("rules")["groups"] for rule in group["rules"]} == {"ok"}
    for name, rule in ALERTS.items():
        selectors = re.findall(r"\b(?:rankvane_\w+|up)\b(?:{.*?})?", rule["expr"])
        series = [prometheus.get("series", **{"match[]": selector}) for selector in selectors]
        assert series and all(series), name
        grouped = set(re.findall(r"\w+", " ".join(re.findall(r"by \((.*?)\)", rule["expr"]))))
        assert grouped <= {label for found in series for each in found for label in each}, name


@pytest.mark.parametrize("words", ["check config prometheus.yml", "test rules alerts.test.yml"])
def test_promtool_passes(words):
    done = subprocess.run(["promtool", *words.split()], cwd=DEPLOY / "prometheus", capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_alert_has_a_firing_case_a_quiet_case_and_a_line_in_the_manual():
    cases = [case for test in load("prometheus/alerts.test.yml")["tests"] for case in test["alert_rule_test"]]
    covered = {(case["alertname"], bool(case["exp_alerts"])) for case in cases}
    assert covered == set(itertools.product(ALERTS, (True, False)))
    assert set(re.findall(r"`(Rankvane\w+)`", (ROOT / "docs/deploy.md").read_text())) == set(ALERTS)


def test_compose_has_no_default_secret_and_publishes_only_on_loopback():
    text = (DEPLOY / "compose.yaml").read_text()
    assert set(re.findall(r"\$\{\w+(?:PASSWORD|KEY|TOKEN)(..)", text)) == {":?"}
    assert {port.split(":")[0] for each in SERVICES.values() for port in each.get("ports", [])} == {"127.0.0.1"}
    assert "ports" not in SERVICES["redis"]
    mounted = [volume.split(":")[0] for each in SERVICES.values() for volume in each.get("volumes", [])]
    assert all((DEPLOY / source).exists() for source in mounted if source.startswith("."))


@pytest.mark.parametrize("name", PODS)
def test_kubernetes_runs_the_commands_that_compose_does(name):
    [container] = PODS[name]["containers"]
    words = [word.replace("$(REDISCLI_AUTH)", SECRETS["REDIS_PASSWORD"]) for word in container["args"]]
    assert words == [interpolate(word) for word in SERVICES[name]["command"]]
    variables = SERVICES[name].get("environment", {})
    needed = {variable for variable, value in variables.items() if ":-" not in value}
    assert needed <= {each["name"] for each in container["env"]}
