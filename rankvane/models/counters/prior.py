"""The stored prior: when to fit it again, and on how large a sample."""

from bisect import bisect
from itertools import accumulate

import msgspec
from msgspec.structs import replace

from rankvane.models.counters.codec import unpack_table, unpacked_size
from rankvane.models.state import PROGRESS, QUERIES, State
from rankvane.policies.counters.fitting import fit_prior
from rankvane.policies.counters.prior import Prior
from rankvane.records.log import encode
from rankvane.records.summary import Summary

PRIOR_FIELD = "prior"
PRIOR_SAMPLE_QUERIES = 3000
_PRIOR_SAMPLE_BYTES = 12 << 20
_REFIT_GROWTH = 1.5
_REFIT_LEAST = 200, 50, 5
_REFIT_EVERY_MS = 300_000
_REFIT_AFTER_IMPORT_MS = 5000


def decode_prior(stored: bytes | None) -> Prior:
    """Decode a stored prior, or return the default one."""
    return Prior() if stored is None else msgspec.msgpack.decode(stored, type=Prior)


def refit_prior(state: State, prior: Prior, summary: Summary, now_ms: int) -> Prior:
    """Fit and store it again if searches, clicks or conversions have grown by half, or at all in five minutes."""
    evidence = summary.all_evidence
    pairs = zip(evidence, summary.fitted_evidence, _REFIT_LEAST, strict=True)
    grown = any(now >= _REFIT_GROWTH * then + least for now, then, least in pairs)
    aged = evidence != summary.fitted_evidence and now_ms - summary.fitted_at_ms > _REFIT_EVERY_MS
    grown |= bool(summary.imported) and now_ms - summary.fitted_at_ms > _REFIT_AFTER_IMPORT_MS
    if not (grown or (aged and summary.fitted_at_ms)):
        return prior
    summary.fitted_evidence, summary.fitted_at_ms, summary.imported = evidence, now_ms, 0
    sample = state.sample(QUERIES, PRIOR_SAMPLE_QUERIES)
    fitting = bisect(list(accumulate(map(unpacked_size, sample))), _PRIOR_SAMPLE_BYTES)
    fitted = fit_prior(unpack_table(sample[: fitting + 1]), prior)
    prior = replace(fitted, rank_effect=summary.rank_effect.fit(), trust=prior.trust)
    store_prior(state, prior)
    return prior


def store_prior(state: State, prior: Prior) -> None:
    state.put(PROGRESS, {PRIOR_FIELD: encode(prior)})
