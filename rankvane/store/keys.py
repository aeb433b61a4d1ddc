"""The name of every Redis key. The part in braces is the hash tag, so one script may touch a whole shard."""

from functools import cache, lru_cache
from itertools import count

from redis.crc import REDIS_CLUSTER_HASH_SLOTS as SLOTS
from redis.crc import key_slot

from rankvane.models.state import EVENTS, PROGRESS, QUERIES, REWARDS
from rankvane.records.experiment import Experiment
from rankvane.records.surface import Surface, split_name

_SLOT_TOLERANCE = 8

# Every script also names `absent` under its hash tag, a key that is never written: see `store.redis.client.script`.
PREFIX = "rankvane:{"
DEPLOYMENT = "rankvane:{meta}:deployment"
"""Hash: `format`, `secret`, a `revision` that changes with any surface, and `migrating` while the format is raised."""

SECRETS = "rankvane:{meta}:secrets"
"""Set of every secret that a learner has known, so that a person can be found under each."""
SURFACES = "rankvane:{meta}:surfaces"
"""Hash: a surface's name to its JSON."""
EXPERIMENTS = "rankvane:{meta}:experiments"
"""Hash: an experiment's name to its JSON."""
ERASURES = "rankvane:{meta}:erasures"
"""Stream of the requests to erase a person."""

PURGED = "rankvane:{meta}:purged"
"""Hash: `until`, the last erasure that is complete in Redis, and a `note` if its files could not be rewritten."""

ERASING = "rankvane:{meta}:erasing"
"""The lease of the one learner that is carrying out erasures."""

ARCHIVES = "rankvane:{meta}:archives"
"""Hash: an archive's id to where it is and how far it has carried out the erasures."""

ARCHIVE_USAGE = "rankvane:{meta}:archive-usage"
"""Hash: an archive's id to its size and its room, as last measured."""
LEARNERS = "rankvane:{meta}:learners"
"""Sorted set of the learners that are alive, by when each will count as dead."""
LATENCIES = "rankvane:{meta}:latencies"
"""Hash: how many searches have ever been answered in each bin of time."""
NEWS = "rankvane:{meta}:news"
"""Stream of the latest stories."""
NEWS_SEEN = "rankvane:{meta}:news-seen"
"""Sorted set of the hashes of stories, by when each was last sent."""
FEEDS = "rankvane:{meta}:feeds"
"""Hash: a feed's URL to how it last fared."""
FEED_CLAIM = "rankvane:{meta}:feed:"
"""With the hash of a feed's URL: it expires when the next poll is due."""


@cache
def _tag(surface: str, shard_of_count: str) -> str:
    """Return a hash tag that puts a surface's shards at even distances, so a cluster's nodes share them equally."""
    if not shard_of_count:
        return f"{surface}:0"
    shard, shards = map(int, shard_of_count.split("of"))
    wanted = key_slot(f"{surface}:0".encode()) + shard * SLOTS // shards
    tags = (f"{surface}:{shard}:{salt}" for salt in count())
    return next(tag for tag in tags if (key_slot(tag.encode()) - wanted) % SLOTS < _SLOT_TOLERANCE)


class ShardKeys:
    """The keys of one shard. An arm's state, `surface/experiment.arm`, has its own under the same tag."""

    def __init__(self, name: str) -> None:
        (surface, arm_state, _), shard = split_name(name), name.partition("#")[2]
        self.shared = shared = f"{PREFIX}{_tag(surface, shard)}}}:"
        # With an experiment's number: a hash of its results, by the surface or arm state that wrote them.
        self.results = shared + "results:"
        # Sorted set of queries' texts by their searches, which halve every day.
        self.busiest = shared + "busiest"
        # The name of the learner that holds the shard. It expires unless it is renewed.
        self.lease = shared + "lease"
        # Hash: see `store.log.clock`.
        self.clock = shared + "clock"
        # Each model has its `Model.keys` under this. Beside `queries` below, these hashes are:
        # `glm`, with `model` for workers, `memory` for the learner, and each document's evidence by its key;
        # `rankers`, with `KEY:model`, `KEY:memory` and `KEY:versions` for each linear ranker;
        # `profiles` by query, `pools` and `members` by pool, `sole-searchers` by person and `examples` by slot.
        self.prefix = prefix = shared + (arm_state and f"{arm_state}:")
        # With an experiment's number: a hash from a person's hash to their totals.
        self.people = prefix + "people:"
        # Stream of entries, trimmed once they are settled and archived. A migration builds it as `log:draft`.
        self.log = prefix + "log"
        # With an entry's id: its decisions. They are apart from the stream so that an erasure can rewrite them.
        self.entry = prefix + "entry:"
        # Hash of the bytes of records that could not be decoded.
        self.damaged = prefix + "damaged"
        # With an entry's id: its impression index, until it settles.
        self.impression_index = prefix + "tickets:"
        # With an entry's id: its features and traces, until it settles. For a moment before, they have a random name.
        self.attachment = prefix + "attachment:"
        # With an entry's id: a hash of its accepted rewards and its weights, kept while conversions may come.
        self.rewards = prefix + REWARDS
        # List of the settled entries whose rewards are still kept, oldest first.
        self.conversion_index = prefix + "receipts"
        # List of the conversions that came after their click window, until the archive has them.
        self.late = prefix + "late"
        # Sorted set of the ids of imported parts, by when they came.
        self.imported = prefix + "imported"
        # Sorted set of accepted rewards that the counters have not taken yet.
        self.pending = prefix + "pending"
        # Hash of totals, cursors, the prior, the summary, a portfolio's allocation and the glm's version.
        self.progress = prefix + PROGRESS
        # Hash from a query's key to its counters.
        self.queries = prefix + QUERIES
        # Sorted sets of query keys by when they were last searched: those searched once, and the rest.
        self.once = prefix + "once"
        self.repeated = prefix + "repeated"
        # Hash from an event's id to the event.
        self.events = prefix + EVENTS
        # The detector's history of the signals.
        self.signals = prefix + "signals"
        # List of the detector's readings, one item a bucket.
        self.readings = prefix + "readings"
        # With a step in seconds: a list of samples of the totals.
        self.timeline = prefix + "timeline:"
        # List of the commands that the learner has yet to apply.
        self.commands = prefix + "orders"
        # Stream of what the first shard has yet to take: see `store.state.outbox`.
        self.outbox = prefix + "outbox"


_named = lru_cache(4096)(ShardKeys)


def keys_of(surface: Surface) -> ShardKeys:
    return _named(surface.name)


def results_key(experiment: Experiment) -> str:
    return f"{_named(experiment.settings.surface).results}{experiment.number}"
