"""The logistic model: one posterior over features, context and documents, for all queries."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from typing import TypeVar

import numpy as np

from rankvane.arrays import Floats, Ints, Keys, text_key, text_keys, within_runs
from rankvane.contract.page import Page
from rankvane.models.base import MAX_TRAINING_SEARCHES, Model, Needs
from rankvane.models.batches import SearchBatch, SettledDecision, TrainingBatch
from rankvane.models.counters.lists import candidate_log_values
from rankvane.models.state import PROGRESS, State
from rankvane.policies.base import Policy, Prediction
from rankvane.policies.glm.blocks import Blocks
from rankvane.policies.glm.model import Glm, Inputs
from rankvane.policies.glm.training import Examples, GlmMemory, train
from rankvane.policies.glm.vocabulary import Row
from rankvane.policies.rankers.table import Numbers
from rankvane.records.features import unpack_features
from rankvane.records.log import unpack_ids
from rankvane.records.packing import pack_arrays, plain_size, unpack_arrays
from rankvane.records.surface import Surface

T = TypeVar("T")

_KEY, _VERSION = "glm", "glm_turn"
_STORED_BYTES_A_MS = 50
# The glm's uncertainty is shared by all queries, so it explores each as counters would after this many searches.
_GLM_EXPERIENCE = 50.0
_NO_FEATURES: Row = {}
_Versioned = tuple[bytes | None, Glm]
# Beyond these too, a step trains on an even sample.
_MAX_TRAINING_IMPRESSIONS = 10_000
_MAX_TRAINING_BYTES = 8 << 20
_DEEPEST_TRAINING_PLACE = 100


class GlmModel(Model[_Versioned]):
    """Serves and trains the glm. Its hash has `model` for workers, `memory`, and each document's evidence.

    Its parameters are the model together with a version, which spares workers from reading it again unchanged.
    """

    source, link, keys = "glm", "logistic", (_KEY,)
    needs = Needs(settled=True, unclicked=True, features=True)

    def load(self, state: State, surface: Surface, previous: _Versioned | None) -> _Versioned:
        [version] = state.get(PROGRESS, [_VERSION])
        return previous if previous and previous[0] == version else (version, _read(state, "model", Glm))

    def predict(self, parameters: _Versioned, policy: Policy, searches: SearchBatch) -> Prediction:
        inputs, multiplier = _inputs(parameters[1], searches), searches.values()
        if any(searches.counters.weights[1:]):
            # The glm models clicks. What a click leads to, late conversions included, is for the counters to say.
            per_click = searches.beliefs()[0]["per_click"]
            multiplier = per_click if multiplier is None else multiplier * per_click
        experience = [_GLM_EXPERIENCE] * len(searches.decisions)
        logits, spread = parameters[1].predict(inputs)
        if (values := candidate_log_values(searches.decisions)) is not None:
            real = np.arange(logits.shape[1]) < np.array([each.size for each in searches.decisions])[:, None]
            logits[real] -= searches.counters.prior.value_slope * values
        return searches.prediction(inputs.documents, logits, spread, experience, multiplier, "logistic")

    def explain(self, parameters: _Versioned, policy: Policy, searches: SearchBatch) -> dict[str, Floats]:
        return parameters[1].influences(_inputs(parameters[1], searches))

    def learn(self, state: State, batch: TrainingBatch) -> None:
        def read_evidence(documents: Keys, width: int) -> Blocks:
            return unpack_evidence(state.get(_KEY, documents.tolist()), width)

        if examples := _training_examples(batch.settled, batch.prior.value_slope):
            known = _read(state, "model", Glm), _read(state, "memory", GlmMemory)
            glm, memory, documents, evidence, dropped = train(*known, examples, batch.now_ms, read_evidence)
            stored = pack_arrays(glm), pack_arrays(memory), *pack_evidence(evidence)
            state.put(_KEY, dict(zip(["model", "memory", *documents.tolist()], stored, strict=True)))
            state.put(_KEY, dict.fromkeys(dropped.tolist()))
            state.put(PROGRESS, {"trained_ms": b"%d" % batch.now_ms, "trained_bytes": b"%d" % sum(map(len, stored))})
            _raise_version(state)

    def can_wait(self, state: State, surface: Surface, now_ms: int, open_decisions: int) -> bool:
        """Let a few decisions wait for more, since storing the glm costs the same for one as for many."""
        trained_ms, size = (int(each or 0) for each in state.get(PROGRESS, ["trained_ms", "trained_bytes"]))
        waited_ms, pause_ms = now_ms - trained_ms, min(size / _STORED_BYTES_A_MS, surface.click_window_ms / 4)
        closed_meanwhile = open_decisions * waited_ms / surface.click_window_ms
        return 0 <= waited_ms < pause_ms and closed_meanwhile < MAX_TRAINING_SEARCHES

    def copy(self, state: State, surface: Surface, origin_state: State, origin: Surface) -> None:
        if any(origin_state.get(PROGRESS, [_VERSION])):
            state.copy(_KEY, origin_state)
            _raise_version(state)


MODEL = GlmModel()


def hash_categories(state: State) -> None:
    """Migrate a glm from formats 1 and 2, which keep the strings that have columns."""
    glm, changed = _read(state, "model", Glm), False
    for column in glm.features.columns + glm.context.columns:
        if isinstance(column.category, str):
            column.category = text_key(column.category)
            changed = True
    if changed:
        state.put(_KEY, {"model": pack_arrays(glm)})


def _read(state: State, name: str, kind: type[T]) -> T:
    [stored] = state.get(_KEY, [name])
    return kind() if stored is None else unpack_arrays(stored, kind)


def _raise_version(state: State) -> None:
    state.put(PROGRESS, {_VERSION: b"%d" % (int(state.get(PROGRESS, [_VERSION])[0] or 0) + 1)})


def _inputs(glm: Glm, searches: SearchBatch) -> Inputs:
    pages, width = searches.pages, searches.shape[1]
    features = [each for page in pages for each in (*page.features, *[_NO_FEATURES] * (width - len(page.features)))]
    contexts = [decision.full_context() for decision in searches.decisions]
    return glm.inputs(searches.documents(), searches.ranks(), features, contexts, _tables(pages, width))


def _training_examples(settled: Sequence[SettledDecision], value_slope: float) -> Examples | None:
    """Sample the impressions to train on. One is a success if it had any reward."""
    entries = [list(each) for _, each in groupby(settled, key=lambda each: id(each.entry))]
    impressions = sum(min(each.decision.shown_count, _DEEPEST_TRAINING_PLACE) for each in settled)
    size = sum(plain_size(first.entry.features) for first, *_ in entries if first.entry.features)
    stride = max(
        len(settled) / MAX_TRAINING_SEARCHES, impressions / _MAX_TRAINING_IMPRESSIONS, size / _MAX_TRAINING_BYTES, 1
    )
    sample: list[SettledDecision] = []
    shown: list[list[int]] = []
    names: list[str] = []
    features: list[Row] = []
    for at in np.arange(0, len(entries) - 0.5, stride).astype(int):
        wanted = {each.place: each.shown()[:_DEEPEST_TRAINING_PLACE].tolist() for each in entries[at]}
        features += unpack_features(entries[at][0].entry.features, wanted)
        for each in entries[at]:
            ids = unpack_ids(each.decision.listing.packed_ids)
            if wanted[each.place]:
                sample.append(each)
                shown.append(wanted[each.place])
                names += [ids[index] for index in shown[-1]]
    if not sample:
        return None
    counts = np.array(list(map(len, shown)))
    searches, documents = np.arange(len(sample)).repeat(counts), text_keys(names)
    rewarded = {(search, document) for search, each in enumerate(sample) for document, _ in each.events}
    offsets = np.array([each.decision.offset for each in sample])[searches]
    decisions, sizes = [each.decision for each in sample], np.array([each.decision.size for each in sample])
    indexes, values = np.concatenate(shown), candidate_log_values(decisions)
    candidates = (sizes.cumsum() - sizes)[searches] + indexes
    organic = np.concatenate([each.constraints.free(each.size) for each in decisions])[candidates]
    usual = [each.location().mean() if each.entry.policy.source == MODEL.source else np.nan for each in sample]
    return Examples(
        contexts=[each.decision.full_context() for each in sample],
        searches=searches,
        features=features,
        documents=documents,
        ranks=indexes + offsets,
        positions=within_runs(counts) + offsets,
        outcomes=np.array(
            [pair in rewarded for pair in zip(searches.tolist(), documents.tolist(), strict=True)], float
        ),
        weights=np.array([each.weight for each in sample])[searches] * organic,
        people=np.array([divmod(each.decision.person, 1 << 16) for each in sample])[searches],
        usual_logits=np.array(usual, float)[searches],
        value_logits=np.zeros(len(searches)) if values is None else -value_slope * values[candidates],
    )


def pack_evidence(blocks: Blocks) -> list[bytes]:
    """Pack each block as rows of a shift and the precision up to the diagonal, so a narrower is a prefix."""
    rows, columns = np.tril_indices(blocks.shift.shape[1], 1, blocks.shift.shape[1] + 1)
    whole = np.concatenate([blocks.shift[..., None], blocks.precision], axis=-1)
    return [block.tobytes() for block in whole[:, rows, columns]]


def unpack_evidence(stored: Sequence[bytes | None], width: int) -> Blocks:
    rows, columns = np.tril_indices(width, 1, width + 1)
    flat = np.frombuffer(b"".join([(each or b"").ljust(8 * len(rows), b"\0") for each in stored]))
    whole = np.zeros((len(stored), width, width + 1))
    whole[:, rows, columns] = flat.reshape(len(stored), len(rows))
    lower = whole[..., 1:]
    return Blocks(lower + np.tril(lower, -1).mT, whole[..., 0].copy())


def _tables(pages: Sequence[Page], width: int) -> list[tuple[Ints, Numbers]]:
    """Join the numbers of pages with the same names. Each table comes with its indexes among the candidates."""
    alike: defaultdict[tuple[str, ...], dict[int, Floats]] = defaultdict(dict)
    for row, page in enumerate(pages):
        if page.numbers:
            alike[tuple(page.numbers.names)][row * width] = page.numbers.values
    tables = []
    for names, parts in alike.items():
        sizes = np.array(list(map(len, parts.values())))
        indexes = np.repeat(list(parts), sizes) + within_runs(sizes)
        tables.append((indexes, Numbers(list(names), np.concatenate(list(parts.values())))))
    return tables
