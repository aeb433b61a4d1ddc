"""A handler that decodes each request as Rankvane does, on the same worker, and does nothing else."""

from collections.abc import Callable

import msgspec

from rankvane.contract.messages import SelectRequest
from rankvane.server.http.connection import Request

_decode = msgspec.json.Decoder(SelectRequest).decode


def app(ready: Callable[[], bool]) -> Callable[[Request], None]:
    def handle(request: Request) -> None:
        _decode(request.body)
        answer = b'{"decision_id":null,"results":[],"degraded":false}'
        request.connection.respond(200, b"content-type: application/json\r\n", answer)

    return handle
