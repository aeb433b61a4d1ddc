"""The operator routes for surfaces and for the server's status."""

from rankvane.admin.queries import report_query
from rankvane.admin.surfaces import find_surface, report_status, report_surface
from rankvane.contract.operator import QueryReport, Status, SurfaceList, SurfaceReport
from rankvane.contract.settings import Name, Settings
from rankvane.server.routes.endpoint import Endpoint
from rankvane.store.config.deployment import load_deployment, put_surface
from rankvane.store.redis.client import RedisClient


@Endpoint("GET", "/surfaces", "List the surfaces")
def list_surfaces(client: RedisClient) -> SurfaceList:
    return SurfaceList([report_surface(client, each) for each in load_deployment(client).surfaces.values()])


@Endpoint("GET", "/surfaces/<path:name>", "Read a surface's settings and totals", [404])
def get_surface(client: RedisClient, name: Name) -> SurfaceReport:
    return report_surface(client, find_surface(load_deployment(client), name))


@Endpoint(
    "PUT",
    "/surfaces/<name>",
    "Create a surface or replace its settings",
    [400, 404, 409],
    creates="a surface",
    reconfigures=True,
)
def set_surface(client: RedisClient, name: Name, body: Settings) -> SurfaceReport:
    return report_surface(client, put_surface(client, name, body))


@Endpoint("GET", "/queries", "Read a query's counters", [404])
def get_query(client: RedisClient, surface: str, query: str = "") -> QueryReport:
    return report_query(client, surface, query)


@Endpoint("GET", "/status", "Read the learner's backlog")
def get_status(client: RedisClient) -> Status:
    return report_status(client)
