"""Bring the state of an earlier release to the present format. Any number of processes may do so at once.

Formats 1 and 2 keep an entry's bytes in the stream, have no shard clocks, and drop an erasure once it is done. Their
counters are converted as they are read: see `store.counters`.
"""

import logging
import secrets
import time

from rankvane.store import keys
from rankvane.store.config.deployment import FORMAT, read_stored_deployment
from rankvane.store.keys import keys_of
from rankvane.store.redis.client import RedisClient, script

log = logging.getLogger(__name__)

# An older worker looks at the format ten times a second, and then stops logging.
_OLDER_WORKERS_STOP_S = 0.3


def migrate(client: RedisClient) -> None:
    """Do nothing if the state is in the present format, or in a later one."""
    stored_format, migrating, deployment = read_stored_deployment(client)
    if stored_format > FORMAT or (stored_format == FORMAT and not migrating):
        return
    log.info("Migrating Redis's state to format %d", FORMAT)
    client.one(*script("format", [keys.DEPLOYMENT], FORMAT, secrets.token_hex(8), 0))
    time.sleep(_OLDER_WORKERS_STOP_S)
    for surface in deployment.surfaces.values():
        for partition in surface.partitions:
            own = keys_of(partition)
            client.one(
                *script(
                    "migrate_log",
                    (own.log, own.progress, own.clock, f"{own.log}:draft"),
                    own.entry,
                    own.impression_index,
                )
            )
    client.one(*script("format", [keys.DEPLOYMENT], FORMAT, "", 1))
