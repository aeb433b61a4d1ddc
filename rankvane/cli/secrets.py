"""Read a token or a key from the environment."""

import os
import re
from pathlib import Path

from rankvane.errors import CommandError


def read_secret(variable: str) -> str | None:
    """Return the secret in the variable, or else in the file that VARIABLE_FILE names."""
    secret = os.environ.get(variable, "").strip()
    if not secret and (file := os.environ.get(f"{variable}_FILE")):
        try:
            secret = Path(file).read_text("utf-8-sig", "replace").strip()
        except OSError as error:
            raise CommandError(f"{variable}_FILE names {file}, which cannot be read ({error.strerror}).") from None
        if not secret:
            raise CommandError(f"{variable}_FILE names {file}, which is empty. Put the secret in it.")
    if not re.fullmatch(r"[ -~]*", secret):
        raise CommandError(f"{variable} travels in an HTTP header. Make it one line of printable ASCII.")
    return secret or None
