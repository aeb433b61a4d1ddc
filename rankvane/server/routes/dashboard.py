"""The dashboard's files. They hold no data: the page asks the operator API for all of it.

The page sends the token as a header. No cookie exists, so another site's request carries no authority.
"""

from importlib.resources import files
from pathlib import Path

from flask import Blueprint, Response, send_file, send_from_directory

_STATIC = Path(__file__).parent.with_name("static")
_HEADERS = {
    # Plotly sets styles from script.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
}

dashboard = Blueprint("dashboard", __name__)


@dashboard.get("/", defaults={"name": "index.html"})
@dashboard.get("/static/<name>")
def static_file(name: str) -> Response:
    return send_from_directory(_STATIC, name)


@dashboard.get("/static/plotly.js")
def plotly() -> Response:
    return send_file(str(files("plotly") / "package_data" / "plotly.min.js"))


@dashboard.after_request
def protect(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response
