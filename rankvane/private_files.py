"""Small files that only their owner may read, and that a power cut leaves whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


def read_if_present(file: Path) -> str:
    """Return a file's text, or "" if it is absent or a power cut has left zeros in it."""
    text = file.read_text(errors="replace") if file.exists() else ""
    return "" if "\0" in text else text.strip()


def write_privately(file: Path, text: str) -> None:
    with private_file(file) as stream:
        stream.write(text.encode())


@contextmanager
def private_file(file: Path) -> Iterator[BinaryIO]:
    """Write a file that only its owner may read, whole or not at all, even in a power cut."""
    draft = file.with_suffix(".draft")
    try:
        with open(draft, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
    folder = os.open(file.parent, os.O_RDONLY)
    with suppress(OSError):  # Some file systems cannot sync a folder.
        os.fsync(folder)
    os.close(folder)
