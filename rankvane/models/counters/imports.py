"""Count imported searches as if they had just been shown in their own order. They are no decisions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rankvane.arrays import text_key, within_runs
from rankvane.contract.history import Imported
from rankvane.models.batches import TrainingBatch
from rankvane.policies.incoming import Incoming
from rankvane.records.log import REWARD, Decision, Entry, EntryId, Impression, Listing, encode, pack_reward
from rankvane.records.summary import Summary


def imported_batch(parts: Sequence[Imported], batch: TrainingBatch) -> TrainingBatch:
    """Make a batch of past searches. It has a summary of its own, since they are no traffic of the surface's."""
    surface, now_ms = batch.surface, batch.now_ms
    entries, rewards = [], bytearray()
    for number, part in enumerate(parts):
        entry_id, decisions = EntryId(now_ms, number), []
        for place, (key, search) in enumerate(part.searches):
            size = len(search.results)
            listing, user = Listing(key, search.offset, encode(search.results), 0), int(search.user or 0)
            decisions.append(
                decision := Decision(search.query, listing, size, size, 0, user.to_bytes(8) if user else b"")
            )
            for kind, indexes in search.rewards.items():
                for index in set(indexes):
                    event = place, text_key(search.results[index]), surface.slots.index(kind)
                    rewards += b"".join(
                        pack_reward(entry_id, *event, Impression(key, 0, search.offset + index, 0, decision.person))
                    )
        shown = within_runs(np.array([each.size for each in decisions])).astype(np.uint16)
        entries.append((entry_id, Entry(Incoming(), decisions, shown.tobytes(), b"", b"", b"", b"", None)))
    return replace(
        batch,
        summary=Summary(),
        entries=entries,
        rewards=np.frombuffer(rewards, REWARD),
        counted_earlier={},
        has_features=False,
    )
