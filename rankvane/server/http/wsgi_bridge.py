"""The worker that calls Flask, in threads, for the requests that search workers relay."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from urllib.parse import unquote_to_bytes

from werkzeug import Response

from rankvane.server.config import WorkerConfig
from rankvane.server.http.connection import Request, header_lines
from rankvane.server.metrics.workers import Metrics
from rankvane.server.routes.flask_app import create_flask_app

_THREADS = 16
# On a busy machine it then gets a tenth of what a search worker does.
_NICENESS = 10


class FlaskWorker:
    """The handler that turns each request into a WSGI call."""

    def __init__(self, config: WorkerConfig) -> None:
        os.nice(_NICENESS)
        self._flask = create_flask_app(config, Metrics())
        self._threads = ThreadPoolExecutor(_THREADS)

    def handle(self, request: Request) -> None:
        answer = asyncio.get_running_loop().run_in_executor(self._threads, self._call_flask, request)
        answer.add_done_callback(lambda done: request.connection.respond(*done.result()))

    def _call_flask(self, request: Request) -> tuple[int, bytes, bytes]:
        path, _, query = request.target.partition(b"?")
        environ = {
            **{
                f"HTTP_{name.decode().upper().replace('-', '_')}": value.decode("latin-1")
                for name, value in request.headers.items()
            },
            "REQUEST_METHOD": request.method.decode(),
            "PATH_INFO": unquote_to_bytes(path).decode("latin-1"),
            "QUERY_STRING": query.decode("latin-1"),
            "SERVER_NAME": "rankvane",
            "SERVER_PORT": "80",
            "CONTENT_LENGTH": str(len(request.body)),
            "wsgi.url_scheme": "http",
            "wsgi.input": BytesIO(request.body),
        }
        response = Response.from_app(self._flask, environ, buffered=True)
        del response.headers["Content-Length"], response.headers["Date"]
        return response.status_code, header_lines(response.headers), response.get_data()
