"""Keep the deployment's secret outside Redis too. Without it, nobody could be found in the archive to be erased."""

import re
from pathlib import Path

from rankvane.private_files import read_if_present, write_privately
from rankvane.store.config.deployment import Deployment, DeploymentView, propose_secret
from rankvane.store.config.erasures import add_secrets
from rankvane.store.redis.client import RedisClient


class KeptSecrets:
    """Keeps a file with each secret that the deployment has had, one on a line, the latest last."""

    def __init__(self, client: RedisClient, file: Path) -> None:
        self._client, self._file, self._view = client, file, DeploymentView(client)
        self._kept_for: Deployment | None = None

    def step(self) -> None:
        if (deployment := self._view.latest()) is self._kept_for:
            return
        secret, kept = deployment.secret, read_kept_secrets(self._file)
        add_secrets(self._client, kept)
        if kept[-1:] != [secret]:
            self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_privately(self._file, "".join(f"{each.hex()}\n" for each in [*set(kept) - {secret}, secret]))
        self._kept_for = deployment


def read_kept_secrets(file: Path) -> list[bytes]:
    return [bytes.fromhex(line) for line in re.findall(r"\b[0-9a-f]{64}\b", read_if_present(file))]


def propose_kept_secret(file: Path) -> None:
    """Have an empty Redis start with the latest kept secret, that of the Redis that was lost."""
    for secret in read_kept_secrets(file)[-1:]:
        propose_secret(secret)
