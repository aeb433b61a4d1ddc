"""The routes of experiments, behind the operator token."""

from collections.abc import Callable

import msgspec
from flask import Blueprint, Response, request

from rankvane.contract.decoding import decode
from rankvane.contract.experiments import ExperimentList, ExperimentSettings, Promotion
from rankvane.contract.settings import check_name
from rankvane.engine.experiment_reports import report_experiment
from rankvane.engine.experimenting import (
    find_experiment,
    promote_arm,
    put_experiment,
    remove_experiment,
    stop_experiment,
)
from rankvane.server.responses import json_response, once_obeyed
from rankvane.store.link import Link
from rankvane.store.registry import read_experiments

_SETTINGS = msgspec.json.Decoder(ExperimentSettings)
_PROMOTION = msgspec.json.Decoder(Promotion)


def add_experiment_routes(api: Blueprint, connect: Callable[[], Link]) -> None:
    @api.get("/experiments")
    def list_experiments() -> Response:
        with connect() as link:
            return json_response(ExperimentList([report_experiment(link, each) for each in read_experiments(link)]))

    @api.get("/experiments/<name>")
    def get_experiment(name: str) -> Response:
        with connect() as link:
            return json_response(report_experiment(link, find_experiment(link, name)))

    @api.put("/experiments/<name>")
    def set_experiment(name: str) -> Response:
        check_name(name, "an experiment")
        settings = decode(_SETTINGS, request.get_data())
        with connect() as link:
            return once_obeyed(report_experiment(link, put_experiment(link, name, settings)))

    @api.post("/experiments/<name>/stop")
    def stop(name: str) -> Response:
        with connect() as link:
            return once_obeyed(report_experiment(link, stop_experiment(link, name)))

    @api.post("/experiments/<name>/promote")
    def promote(name: str) -> Response:
        arm = decode(_PROMOTION, request.get_data() or b"{}").arm
        with connect() as link:
            return once_obeyed(report_experiment(link, promote_arm(link, name, arm)))

    @api.delete("/experiments/<name>")
    def delete(name: str) -> Response:
        with connect() as link:
            remove_experiment(link, name)
        return json_response({"status": "deleted"})
