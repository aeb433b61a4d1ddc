"""The routes of experiments, behind the operator token."""

from collections.abc import Callable

import msgspec
from flask import Blueprint, Response, request

from rankvane.admin.experiment_results import report_experiment
from rankvane.admin.experiments import (
    find_experiment,
    promote_arm,
    put_experiment,
    remove_experiment,
    stop_experiment,
)
from rankvane.contract.decoding import decode
from rankvane.contract.experiments import ExperimentList, ExperimentSettings, Promotion
from rankvane.contract.settings import check_name
from rankvane.server.routes.endpoint import json_response, once_applied
from rankvane.store.config.experiments import read_experiments
from rankvane.store.redis.client import RedisClient

_SETTINGS = msgspec.json.Decoder(ExperimentSettings)
_PROMOTION = msgspec.json.Decoder(Promotion)


def add_experiment_routes(api: Blueprint, connect: Callable[[], RedisClient]) -> None:
    @api.get("/experiments")
    def list_experiments() -> Response:
        with connect() as client:
            return json_response(ExperimentList([report_experiment(client, each) for each in read_experiments(client)]))

    @api.get("/experiments/<name>")
    def get_experiment(name: str) -> Response:
        with connect() as client:
            return json_response(report_experiment(client, find_experiment(client, name)))

    @api.put("/experiments/<name>")
    def set_experiment(name: str) -> Response:
        check_name(name, "an experiment")
        settings = decode(_SETTINGS, request.get_data())
        with connect() as client:
            return once_applied(report_experiment(client, put_experiment(client, name, settings)))

    @api.post("/experiments/<name>/stop")
    def stop(name: str) -> Response:
        with connect() as client:
            return once_applied(report_experiment(client, stop_experiment(client, name)))

    @api.post("/experiments/<name>/promote")
    def promote(name: str) -> Response:
        arm = decode(_PROMOTION, request.get_data() or b"{}").arm
        with connect() as client:
            return once_applied(report_experiment(client, promote_arm(client, name, arm)))

    @api.delete("/experiments/<name>")
    def delete(name: str) -> Response:
        with connect() as client:
            remove_experiment(client, name)
        return json_response({"status": "deleted"})
