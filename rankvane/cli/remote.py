"""The operator API, as the commands call it."""

import time
from pathlib import Path
from typing import TypeVar

import httpx
import msgspec

from rankvane.cli.options import DEFAULT_HOST, DEFAULT_PORT
from rankvane.cli.secrets import read_secret
from rankvane.contract.messages import ErrorAnswer
from rankvane.contract.operator import Status
from rankvane.errors import CommandError
from rankvane.private_files import read_if_present
from rankvane.server.process.data_folder import DataFolder

T = TypeVar("T")

_PATIENCE, _PAUSE_S = 300, 0.1


class Remote:
    """A server's operator API, found through the options, the environment or the data folder."""

    def __init__(self, url: str | None, port: int | None, data_dir: Path | None) -> None:
        folder = DataFolder(data_dir)
        recorded = "" if port else read_if_present(folder.address_file)
        self.url = (url or recorded or f"http://{DEFAULT_HOST}:{port or DEFAULT_PORT}").rstrip("/")
        token = read_secret("RANKVANE_OPERATOR_TOKEN") or read_if_present(folder.token_file)
        if not token:
            raise CommandError(
                f"There is no operator token in {folder.path}. Start `rankvane serve`, pass its --data-dir, "
                "or set RANKVANE_OPERATOR_TOKEN."
            )
        # A proxy from the environment would be handed the token.
        self._http = httpx.Client(headers={"Authorization": f"Bearer {token}"}, timeout=10, trust_env=False)

    def call(self, method: str, path: str, answer: type[T], body: object = None, patient: bool = False) -> T:
        """Send a request and decode its answer. If `patient`, keep trying for a while when the server is busy."""
        content = None if body is None else msgspec.json.encode(body)
        try:
            response = self._http.request(method, self.url + path, content=content)
            for _ in range(_PATIENCE * patient):
                if response.status_code != 503:
                    break
                time.sleep(_PAUSE_S)
                response = self._http.request(method, self.url + path, content=content)
            if response.is_success:
                return msgspec.json.decode(response.content, type=answer)
            message = msgspec.json.decode(response.content, type=ErrorAnswer).error.message
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise CommandError(f"No answer from {self.url}. Start `rankvane serve`, or pass --url. ({error})") from None
        except msgspec.DecodeError:
            raise CommandError(f"{self.url} does not answer as Rankvane does. Check --url.") from None
        if response.status_code == 401:
            raise CommandError(f"{self.url} refused the token. Pass its --data-dir, or set RANKVANE_OPERATOR_TOKEN.")
        raise CommandError(f"{self.url} answered {response.status_code}: {message}")

    def await_learner(self, surface: str) -> None:
        """Wait for the learner to catch up, but only for seconds: under traffic its lag may never be zero."""
        for _ in range(_PATIENCE // 10):
            if not self.call("GET", "/api/status", Status).surfaces[surface].lag:
                return
            time.sleep(_PAUSE_S)
