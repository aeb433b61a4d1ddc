"""The names of the archive's files: a range, then any arm state and later shard that wrote it."""

import re

from rankvane.records.log import EntryId
from rankvane.records.surface import split_name

_RANGE = re.compile(r"(\d+-\d+)_(\d+-\d+)(.*)\.parquet")
_WRITER = re.compile(r"/surface=([^/]+)/[^/]+/[^/]*?(?:_(\d+\.\d+))?(?:_s\d+)?\.parquet$")


def suffix_of(surface: str) -> str:
    """Return the end of the names of a shard's files.

    >>> [suffix_of(each) for each in ("shop", "shop#2of3", "shop/1.0#2of3")]
    ['', '_s2', '_1.0_s2']
    """
    _, arm_state, shard = split_name(surface)
    return (arm_state and f"_{arm_state}") + (f"_s{shard}" if shard else "")


def writer_of(path: str) -> str:
    """Return the name of the surface or arm state whose decisions a file has.

    >>> writer_of("/surface=shop/day=1/1-0_2-0_1.0_s2.parquet"), writer_of("/surface=shop/day=1/1-0_2-0.parquet")
    ('shop/1.0', 'shop')
    """
    found = _WRITER.search(path)
    return "/".join(filter(None, found.groups())) if found else ""


def range_of(file_name: str, surface: str) -> tuple[EntryId, EntryId] | None:
    """Return a file's first and last entry, or None if it is no file of that shard's decisions."""
    found = _RANGE.fullmatch(file_name)
    return (EntryId.parse(found[1]), EntryId.parse(found[2])) if found and found[3] == suffix_of(surface) else None
