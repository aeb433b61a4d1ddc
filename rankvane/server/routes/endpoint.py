"""Declare an operator route once. Its function's signature drives both the handler and the OpenAPI document.

The function takes a `RedisClient`, and then what it needs of the request:

- a parameter that is named in the path gets that part of the path;
- `body` gets the JSON body, which may be left out if the parameter has a default;
- `surface` gets the surface that `?surface=` names: as a `Surface`, or as a `str` for its name;
- any other parameter gets the query argument of its name.

It returns the answer, or `(answer, status)` if the route has more than one status of success.
"""

import inspect
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
from flask import Response, request

from rankvane.admin.surfaces import find_surface
from rankvane.contract.decoding import decode
from rankvane.contract.messages import DEFAULT_SURFACE
from rankvane.contract.settings import check_name
from rankvane.errors import invalid
from rankvane.records.surface import Surface
from rankvane.serving.surfaces import REFRESH_S
from rankvane.store.config.deployment import load_deployment
from rankvane.store.redis.client import RedisClient

PATH_PARAMETER = re.compile(r"<(?:\w+:)?(\w+)>")
_REDIS_TIMEOUT_S = 1


@dataclass
class Endpoint:
    """One operator route. As a decorator, it takes the place of the function that answers it."""

    method: str
    path: str
    """In Flask's syntax, below /api."""
    summary: str
    errors: Sequence[int] = ()
    """The statuses besides 401 and 503, which any route may give."""
    statuses: Sequence[int] = (200,)
    creates: str = ""
    """What the path's `name` would create, such as "a surface". The name is then checked."""
    reconfigures: bool = False
    """Whether the answer waits until every worker has read the new settings."""

    def __call__(self, function: Callable[..., Any]) -> "Endpoint":
        signature = inspect.signature(function)
        given = dict(list(signature.parameters.items())[1:])
        self.function, self.answer = function, signature.return_annotation
        self.body = given.pop("body", None)
        self.in_path = {name: given.pop(name).annotation for name in PATH_PARAMETER.findall(self.path)}
        self.in_query = {name: each.annotation for name, each in given.items()}
        self._decoder = msgspec.json.Decoder(self.body.annotation) if self.body else None
        fields = [(name, each.annotation, each.default) for name, each in given.items() if name != "surface"]
        self._query_type = msgspec.defstruct("Query", fields)
        return self

    def respond(self, redis_url: str, **arguments: Any) -> Response:
        """Answer Flask's current request. `arguments` are those in its path."""
        if self.creates:
            check_name(arguments["name"], self.creates)
        arguments |= self._read_request()
        with RedisClient(redis_url, _REDIS_TIMEOUT_S) as client:
            if self.in_query.get("surface") is Surface:
                arguments["surface"] = find_surface(load_deployment(client), arguments["surface"])
            answer = self.function(client, **arguments)
        if self.reconfigures:
            time.sleep(2 * REFRESH_S)
        return json_response(*answer) if len(self.statuses) > 1 else json_response(answer, self.statuses[0])

    def _read_request(self) -> dict[str, Any]:
        try:
            arguments = msgspec.structs.asdict(msgspec.convert(request.args.to_dict(), self._query_type, strict=False))
        except msgspec.ValidationError as error:
            raise invalid(str(error)) from None
        if "surface" in self.in_query:
            arguments["surface"] = request.args.get("surface") or DEFAULT_SURFACE
        if self._decoder and (request.get_data() or self.needs_body):
            arguments["body"] = decode(self._decoder, request.get_data())
        return arguments

    @property
    def needs_body(self) -> bool:
        return self.body is not None and self.body.default is self.body.empty


def json_response(answer: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(answer), status, content_type="application/json")
