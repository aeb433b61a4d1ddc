"""When to fit a surface's prior again, and on how large a sample."""

from bisect import bisect
from collections.abc import Callable, Sequence
from itertools import accumulate

from rankvane.models.counters.codec import unpack_table, unpacked_size
from rankvane.policies.counters.fitting import fit_prior
from rankvane.policies.counters.prior import Prior
from rankvane.records.summary import Summary

PRIOR_SAMPLE_QUERIES = 3000
_PRIOR_SAMPLE_BYTES = 12 << 20
_REFIT_GROWTH = 1.5
_REFIT_LEAST = 200, 50, 5
_REFIT_EVERY_MS = 300_000
_REFIT_AFTER_IMPORT_MS = 5000


def refit_prior(
    prior: Prior, summary: Summary, now_ms: int, sample_queries: Callable[[int], Sequence[bytes]]
) -> Prior | None:
    """A new fit if searches, clicks or conversions have grown by half, or at all in five minutes."""
    evidence = summary.all_evidence
    pairs = zip(evidence, summary.fitted_evidence, _REFIT_LEAST, strict=True)
    grown = any(now >= _REFIT_GROWTH * then + least for now, then, least in pairs)
    aged = evidence != summary.fitted_evidence and now_ms - summary.fitted_at_ms > _REFIT_EVERY_MS
    grown |= bool(summary.imported) and now_ms - summary.fitted_at_ms > _REFIT_AFTER_IMPORT_MS
    if not (grown or (aged and summary.fitted_at_ms)):
        return None
    summary.fitted_evidence, summary.fitted_at_ms, summary.imported = evidence, now_ms, 0
    sample = sample_queries(PRIOR_SAMPLE_QUERIES)
    fitting = bisect(list(accumulate(map(unpacked_size, sample))), _PRIOR_SAMPLE_BYTES)
    return fit_prior(unpack_table(sample[: fitting + 1]), prior)
