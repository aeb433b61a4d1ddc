"""What operators leave for a surface's learner, which is the only writer of learned state."""

import msgspec

from rankvane.contract.history import Imported
from rankvane.errors import ApiError
from rankvane.event_detector.events import Spreading
from rankvane.records.commands import Command
from rankvane.records.log import encode
from rankvane.records.surface import Surface
from rankvane.store.keys import ShardKeys, keys_of
from rankvane.store.redis.client import RedisClient, script

MAX_WAITING = 1000
_MOST_WAITING_PARTS, _REMEMBERED_PARTS = 10, 100_000
_COMMANDS_A_STEP = 50
decode_command = msgspec.msgpack.Decoder(Command).decode


def leave_command(client: RedisClient, surface: str, command: Command) -> None:
    if waiting_commands(client, surface) >= MAX_WAITING:
        raise ApiError("busy", f"{MAX_WAITING:,} commands are waiting for the learner; check that one is running")
    client.one("RPUSH", ShardKeys(surface).commands, encode(command))


def leave_import(client: RedisClient, shard: Surface, ids: list[str], part: Imported) -> int:
    """Queue a part, and return how many of its searches had come before. `ids` names it up to each search."""
    keys, limits, skipped = keys_of(shard), (_MOST_WAITING_PARTS, _REMEMBERED_PARTS), 0
    while skipped < len(ids):
        command = encode(Imported([each for each in part.searches[skipped:] if shard.shard_of(each[0]) == shard.shard]))
        names = keys.commands, keys.imported
        repeats = client.one(*script("import", names, command, skipped, *limits, *ids[skipped:]))
        if repeats < 0:
            raise ApiError("busy", "earlier parts are waiting for the learner; send this one again")
        if repeats == skipped:
            break
        skipped = repeats
    return skipped


def waiting_commands(client: RedisClient, surface: str) -> int:
    return int(client.one("LLEN", ShardKeys(surface).commands))


def packed_commands(client: RedisClient, surface: str) -> list[bytes]:
    packed: list[bytes] = client.one("LRANGE", ShardKeys(surface).commands, 0, _COMMANDS_A_STEP - 1)
    return packed


def read_commands(client: RedisClient, surface: str) -> list[Command]:
    """Return the commands for one step. It takes only one that is about many queries, so that all can be shared."""
    commands = []
    for command in map(decode_command, packed_commands(client, surface)):
        commands.append(command)
        if isinstance(command, Imported | Spreading):
            break
    return commands
