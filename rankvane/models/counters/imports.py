"""Count imported searches as if they had just been shown in their own order. They are no decisions."""

from collections.abc import Sequence

import numpy as np

from rankvane.arrays import text_key, within_runs
from rankvane.contract.history import Imported
from rankvane.models.batches import TrainingBatch
from rankvane.policies.incoming import Incoming
from rankvane.records.log import REWARD, Decision, Entry, EntryId, encode, pack_reward
from rankvane.records.surface import Surface


def imported_batch(parts: Sequence[Imported], surface: Surface, now_ms: int) -> TrainingBatch:
    entries, rewards = [], bytearray()
    for number, part in enumerate(parts):
        entry_id, decisions = EntryId(now_ms, number), []
        for place, (key, search) in enumerate(part.searches):
            size = len(search.results)
            decisions.append(Decision(search.query, (key, search.offset, encode(search.results), 0), size, size, 0))
            for kind, indexes in search.rewards.items():
                for index in set(indexes):
                    event = place, text_key(search.results[index]), surface.slots.index(kind)
                    rewards += b"".join(pack_reward(entry_id, *event, (key, 0, search.offset + index, 0, 0)))
        shown = within_runs(np.array([each.size for each in decisions])).astype(np.uint16)
        entries.append((entry_id, Entry(Incoming(), decisions, shown.tobytes(), b"", b"", b"", b"", None)))
    return TrainingBatch(entries, np.frombuffer(rewards, REWARD), {}, now_ms, now_ms)
