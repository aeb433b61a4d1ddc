"""Have Redis write its files afresh, so that they lose what has been deleted from it."""

from collections.abc import Callable

from rankvane.store.link import Link
from rankvane.store.node import Place, StoreUnavailable
from rankvane.store.vitals import info_field

_POLL_S = 0.05
_REFUSED = "unknown command", "not allowed", "no permissions"
_KEPT_FILES = "Redis may not be asked to rewrite its files, so they keep their copy until it does so by itself"


def purge_files(link: Link, waiting: Callable[[float], object]) -> str | None:
    """Wait until each primary has done so. Returns a note if one may not be asked. `waiting` pauses between looks."""
    note = None
    for place in link.places():
        try:
            appending = info_field(_idle(link, place, waiting), "aof_enabled") == "1"
            if appending:
                _rewrite(link, place, "BGREWRITEAOF", "aof_last_bgrewrite_status", waiting)
            if link.call_at(place, ("CONFIG", "GET", "save"))[0][-1]:
                _rewrite(link, place, "BGSAVE", "rdb_last_bgsave_status", waiting)
        except StoreUnavailable as error:
            if not any(words in str(error).lower() for words in _REFUSED):
                raise
            note = _KEPT_FILES
    return note


def _rewrite(link: Link, place: Place, command: str, status: str, waiting: Callable[[float], object]) -> None:
    link.call_at(place, (command,))
    if info_field(_idle(link, place, waiting), status) != "ok":
        raise StoreUnavailable(f"{command} failed; see Redis's log")


def _idle(link: Link, place: Place, waiting: Callable[[float], object]) -> bytes:
    """INFO, once no file is being written. One that was begun earlier has the data from before."""
    busy = "aof_rewrite_in_progress", "aof_rewrite_scheduled", "rdb_bgsave_in_progress"
    while True:
        info: bytes = link.call_at(place, ("INFO", "persistence"))[0]
        if all(info_field(info, name) != "1" for name in busy):
            return info
        waiting(_POLL_S)
