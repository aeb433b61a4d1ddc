"""Bring the state of an earlier release to the present format. Any number of processes may do so at once.

Formats 1 and 2 keep an entry's bytes in the stream, have no shard clocks, and keep the glm's strings as text. Their
counters are converted as they are read: see `models.counters.codec`.
"""

import logging
import secrets
import time

from rankvane.models.glm import hash_categories
from rankvane.store import keys
from rankvane.store.config.deployment import FORMAT, read_stored_deployment
from rankvane.store.keys import keys_of
from rankvane.store.redis.client import RedisClient, script
from rankvane.store.state.models import RedisState
from rankvane.store.state.progress import read_progress
from rankvane.store.state.reader import ShardReader
from rankvane.store.state.transaction import Transaction

log = logging.getLogger(__name__)

# An older worker looks at the format ten times a second, and then stops logging.
_OLDER_WORKERS_STOP_S = 0.3


def migrate(client: RedisClient) -> None:
    """Migrate the state, unless it is in the present format or a later one."""
    stored_format, migrating, deployment = read_stored_deployment(client)
    if stored_format > FORMAT or (stored_format == FORMAT and not migrating):
        return
    log.info("Migrating Redis's state to format %d", FORMAT)
    client.one(*script("format", [keys.DEPLOYMENT], FORMAT, secrets.token_hex(8), 0))
    time.sleep(_OLDER_WORKERS_STOP_S)
    for surface in deployment.surfaces.values():
        for partition in surface.partitions:
            own = keys_of(partition)
            names = own.log, own.progress, own.clock, f"{own.log}:draft"
            client.one(*script("migrate_log", names, own.entry, own.impression_index))
            progress, state = read_progress(client, partition.name), RedisState(client, partition)
            hash_categories(state)
            if state.writes:
                transaction = Transaction(ShardReader(client, partition, progress.holder), progress)
                transaction.store(state)
                transaction.apply()
    client.one(*script("format", [keys.DEPLOYMENT], FORMAT, "", 1))
