"""Who is in a running experiment, and who answers each search of a batch."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from rankvane.contract.page import Page
from rankvane.core.hashing import Keyring
from rankvane.records.experiment import Experiment
from rankvane.records.log import INTERLEAVED, MISSING_RANKING, Decision


def enrol(
    decisions: Sequence[Decision], pages: Sequence[Page], experiment: Experiment, keyring: Keyring
) -> Mapping[int | None, Sequence[int]]:
    """Group the searches' rows by A/B arm, INTERLEAVED, MISSING_RANKING, or None if they are not in the experiment."""
    rows_of: defaultdict[int | None, list[int]] = defaultdict(list)
    limit, salt = experiment.settings.traffic * 2**32, keyring.experiment_salt(experiment.number)
    arms = [arm if arm in experiment.live else None for arm in range(experiment.design.arms)]
    interleaved, rankings = experiment.design.method != "ab", experiment.rankings
    for row, decision in enumerate(decisions):
        arm, person = None, decision.user or decision.session
        # One half of the hash says whether a person is in, and the other in which arm. So a ramp moves nobody.
        if person and (bucket_hash := keyring.bucket_hash(person, salt)) >> 32 < limit:
            # Their counterparts in the holdout leave `lift` too, so both its sides cover the same days.
            decision.cohort = 0
            if not decision.holdout:
                arm = INTERLEAVED if interleaved else arms[(bucket_hash & 0xFFFF_FFFF) % len(arms)]
                if arm is not None and rankings and not rankings <= (pages[row].request.rankings or {}).keys():
                    arm = MISSING_RANKING
        rows_of[arm].append(row)
    return rows_of
