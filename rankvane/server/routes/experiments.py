"""The operator routes for experiments."""

from rankvane.admin.experiment_results import report_experiment
from rankvane.admin.experiments import find_experiment, promote_arm, put_experiment, remove_experiment, stop_experiment
from rankvane.contract.experiments import ExperimentList, ExperimentReport, ExperimentSettings, Promotion
from rankvane.contract.settings import Name
from rankvane.server.routes.endpoint import Endpoint
from rankvane.store.config.experiments import read_experiments
from rankvane.store.redis.client import RedisClient

_THE_WINNER = Promotion()


@Endpoint("GET", "/experiments", "List the experiments")
def list_experiments(client: RedisClient) -> ExperimentList:
    return ExperimentList([report_experiment(client, each) for each in read_experiments(client)])


@Endpoint("GET", "/experiments/<name>", "Read an experiment's results", [404])
def get_experiment(client: RedisClient, name: Name) -> ExperimentReport:
    return report_experiment(client, find_experiment(client, name))


@Endpoint("PUT", "/experiments/<name>", "Start or ramp it", [400, 404, 409], creates="an experiment", reconfigures=True)
def set_experiment(client: RedisClient, name: Name, body: ExperimentSettings) -> ExperimentReport:
    return report_experiment(client, put_experiment(client, name, body))


@Endpoint("POST", "/experiments/<name>/stop", "Stop it", [404], reconfigures=True)
def stop(client: RedisClient, name: Name) -> ExperimentReport:
    return report_experiment(client, stop_experiment(client, name))


@Endpoint("POST", "/experiments/<name>/promote", "Make an arm the surface's policy", [400, 404, 409], reconfigures=True)
def promote(client: RedisClient, name: Name, body: Promotion = _THE_WINNER) -> ExperimentReport:
    return report_experiment(client, promote_arm(client, name, body.arm))


@Endpoint("DELETE", "/experiments/<name>", "Delete a stopped experiment's results", [404, 409])
def delete(client: RedisClient, name: Name) -> dict[str, str]:
    remove_experiment(client, name)
    return {"status": "deleted"}
