"""The operator routes that erase a person and import past searches."""

from rankvane.admin.erasure import abandon_archive, forget_person, report_forgetting
from rankvane.admin.imports import import_searches
from rankvane.contract.history import ForgetReport, ForgetRequest, ImportAnswer, ImportRequest
from rankvane.contract.settings import Name
from rankvane.server.routes.endpoint import Endpoint
from rankvane.store.redis.client import RedisClient


@Endpoint("POST", "/forget", "Erase a person", [400], statuses=[202])
def forget(client: RedisClient, body: ForgetRequest) -> ForgetReport:
    return forget_person(client, body)


@Endpoint("GET", "/forget/<name>", "Read how far that has come", [404])
def get_forgetting(client: RedisClient, name: Name) -> ForgetReport:
    return report_forgetting(client, name)


@Endpoint("DELETE", "/archives/<name>", "Stop waiting for an archive that is gone", [404])
def delete_archive(client: RedisClient, name: Name) -> dict[str, str]:
    abandon_archive(client, name)
    return {"status": "deleted"}


@Endpoint("POST", "/imports", "Count past searches", [400, 404], statuses=[202])
def post_import(client: RedisClient, body: ImportRequest) -> ImportAnswer:
    return import_searches(client, body)
