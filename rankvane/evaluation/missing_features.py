"""Refuse a weight for a feature that the log never has. It would count as zero, and hide a misspelling."""

from collections.abc import Iterable

from rankvane.errors import CommandError
from rankvane.evaluation.slates import Log
from rankvane.policies.portfolio import AnyPolicy, members_of
from rankvane.policies.rankers.base import Ranker


def check_weights(log: Log, policies: Iterable[AnyPolicy]) -> None:
    """Raise if a ranker weighs a feature that the log lacks, unless it was served when the log was made."""
    served, present = members_of(log.settings.policy) if log.settings else [], set[str]()
    rankers = [each for policy in policies for each in members_of(policy) if isinstance(each, Ranker)]
    batches = log.batches()
    # Batches differ in their features, so only the end of the log shows that one is missing.
    while missing := [
        name for each in rankers if each not in served for name in each.weights or () if name not in present
    ]:
        if (slates := next(batches, None)) is None:
            raise CommandError(
                f"`weights`: the log has no feature {', '.join(map(repr, dict.fromkeys(missing)))}. "
                f"It has {', '.join(sorted(present)[:30]) or 'none'}."
            )
        present.update(slates.features.names if slates.features else ())
        if slates.logging and slates.logging.policy not in served:
            served.append(slates.logging.policy)
