"""Who is in a running experiment, and who answers each search of a batch."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from rankvane.contract.page import Page
from rankvane.core.hashing import Keyring
from rankvane.records.experiment import Experiment
from rankvane.records.log import INTERLEAVED, MISSING_RANKING, Decision


class Part(NamedTuple):
    arm: int | None
    """An A/B arm's index, INTERLEAVED or MISSING_RANKING. None for searches that are not in the experiment."""
    rows: Sequence[int]


def enrol(decisions: Sequence[Decision], pages: Sequence[Page], experiment: Experiment, keyring: Keyring) -> list[Part]:
    """One half of a person's lot says whether they are in, and the other in which arm. So a ramp moves nobody."""
    rows_of: defaultdict[int | None, list[int]] = defaultdict(list)
    limit, salt = experiment.settings.traffic * 2**32, keyring.experiment_salt(experiment.number)
    arms = [arm if arm in experiment.live else None for arm in range(experiment.design.arms)]
    interleaved, rankings = experiment.design.method != "ab", experiment.rankings
    for row, decision in enumerate(decisions):
        arm, person = None, decision.user or decision.session
        if person and (bucket_hash := keyring.bucket_hash(person, salt)) >> 32 < limit:
            # Their counterparts in the holdout leave `lift` too, so both its sides cover the same days.
            decision.cohort = 0
            if not decision.holdout:
                arm = INTERLEAVED if interleaved else arms[(bucket_hash & 0xFFFF_FFFF) % len(arms)]
                if arm is not None and rankings and not rankings <= (pages[row].request.rankings or {}).keys():
                    arm = MISSING_RANKING
        rows_of[arm].append(row)
    return [Part(*each) for each in rows_of.items()]
