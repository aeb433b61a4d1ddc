"""Take in past searches to count."""

from msgspec.structs import replace

from rankvane.admin.surfaces import find_surface
from rankvane.contract.history import ImportAnswer, Imported, ImportRequest
from rankvane.core.hashing import Keyring, normal_query
from rankvane.errors import invalid
from rankvane.store.config.deployment import load_deployment
from rankvane.store.redis.client import RedisClient
from rankvane.store.state.commands import leave_import


def import_searches(client: RedisClient, request: ImportRequest) -> ImportAnswer:
    """Queue past searches for the learner, without those that were imported before."""
    deployment = load_deployment(client)
    surface = find_surface(deployment, request.surface, arm_states=False)
    if unknown := {kind for each in request.searches for kind in each.rewards} - surface.settings.rewards.keys():
        raise invalid(f"`rewards`: {min(unknown)!r} is not in the surface's `rewards`")
    keyring = Keyring(deployment.secret, surface.name)
    hashed = [
        replace(each, query=normal_query(each.query), user=int.from_bytes(keyring.user_hash(each.user)) >> 1)
        for each in request.searches
    ]
    command = Imported([(keyring.query_key(each.query), each) for each in hashed])
    # Without prefixes, the part is known whole or not at all.
    ids = [*request.prefix_ids, request.id] if request.prefix_ids else [request.id] * len(request.searches)
    repeats = min(leave_import(client, shard, ids, command) for shard in surface.shards)
    return ImportAnswer("accepted" if repeats < len(ids) else "repeat", repeats)
