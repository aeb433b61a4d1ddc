"""The two kinds of error that people read."""


class ApiError(Exception):
    """A request is rejected. `server/http/errors.py` gives each code its HTTP status."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message

    def body(self) -> dict[str, dict[str, str]]:
        return {"error": {"code": self.code, "message": self.message}}


class CommandError(Exception):
    """A command cannot go on. The message is one line that says what to do."""


def invalid(message: str) -> ApiError:
    return ApiError("invalid_request", message)


def unknown_surface(name: str) -> ApiError:
    return ApiError("unknown_surface", f"`surface`: there is no {name!r}; create it with PUT /api/surfaces/NAME")
