"""Take queries out of the pools when they are past their retention or too many."""

from rankvane.contract.settings import DAY_S
from rankvane.models.batches import TrainingBatch
from rankvane.models.sharing.pools import replace_profiles
from rankvane.models.state import PROFILES, State
from rankvane.records.profile import decode_profile

MAX_PROFILES = 50_000
_STEP_PROFILES = 300
_SWEEPS_A_RETENTION, _LONGEST_PAUSE_S = 20, DAY_S


def drop_stale_profiles(state: State, batch: TrainingBatch) -> None:
    """Look at the next page of profiles, if a pass over them is due or under way. Each pass also counts them."""
    progress, retention_s = batch.summary.sharing, batch.surface.settings.retention_days * DAY_S
    crowded = progress.profiles > (MAX_PROFILES if batch.kept_share == 1 else 0)
    due = batch.now_ms - progress.swept_ms > 1000 * min(retention_s / _SWEEPS_A_RETENTION, _LONGEST_PAUSE_S)
    if not (crowded or due or progress.sweep_cursor):
        return
    progress.sweep_cursor, page = state.scan(PROFILES, progress.sweep_cursor, _STEP_PROFILES)
    stale_s = batch.now_ms / 1000 - retention_s
    profiles = sorted(
        map(decode_profile, page), key=lambda each: (each.seen_s >= stale_s, each.sole_person is None, each.seen_s)
    )
    stale = sum(each.seen_s < stale_s for each in profiles)
    if dropped := profiles[: max(stale, (len(profiles) + 3) // 4 * crowded)]:
        replace_profiles(state, dropped, [])
    progress.profiles -= len(dropped)
    progress.swept_profiles += len(profiles) - len(dropped)
    if not progress.sweep_cursor:
        progress.profiles, progress.swept_profiles, progress.swept_ms = progress.swept_profiles, 0, batch.now_ms
