"""Answer a batch of /click requests: one read of impression indexes and one script for each surface."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress

import msgspec

from rankvane.arrays import text_key
from rankvane.contract.decoding import Body, decode
from rankvane.contract.messages import CLICK, ClickAnswer, ClickRequest
from rankvane.core.decide import impression_of
from rankvane.core.hashing import DecisionAddress, origin_of
from rankvane.errors import ApiError, invalid
from rankvane.serving.surfaces import Served, ServedSurfaces
from rankvane.store.log.writer import ACCEPTED, CLOSED, Reward
from rankvane.store.redis.connection import StoreUnavailable

log = logging.getLogger(__name__)

_REQUEST = msgspec.json.Decoder(ClickRequest)
_ACCEPTED = ClickAnswer("accepted")
_CLOSED = ApiError("window_closed", "`decision_id`: the window for this reward has closed")
_NOT_SHOWN = ApiError("not_shown", "`document`: this decision did not show it")
_NOT_STORED = ApiError("not_stored", "Redis could not store it; send it again")

Answer = ClickAnswer | ApiError
Claims = dict[int, tuple[ClickRequest, DecisionAddress]]


class ClickHandler:
    """Checks rewards against what their decisions showed, and stores each once."""

    def __init__(self, surfaces: ServedSurfaces, on_accepted: Callable[[str, str, int], None]) -> None:
        self._surfaces = surfaces
        self._on_accepted = on_accepted

    def answer(self, bodies: Sequence[tuple[Body, bool]]) -> list[Answer]:
        """Answer each body, which comes with whether its sender is trusted with types other than the click."""
        self._surfaces.client.begin_batch()
        answers: dict[int, Answer] = {}
        groups: defaultdict[Served, Claims] = defaultdict(dict)
        try:
            for index, (body, trusted) in enumerate(bodies):
                try:
                    request = decode(_REQUEST, body)
                    served, address = self._check(request, trusted)
                except ApiError as error:
                    answers[index] = error
                else:
                    groups[served][index] = request, address
            for served, claims in groups.items():
                with suppress(StoreUnavailable):
                    self._accept(served, claims, answers)
        except StoreUnavailable:
            pass  # Whatever has no answer yet was not stored.
        except Exception:
            log.exception("Accepting rewards failed")
        return [answers.get(index, _NOT_STORED) for index in range(len(bodies))]

    def _check(self, request: ClickRequest, trusted: bool) -> tuple[Served, DecisionAddress]:
        if request.type != CLICK and not trusted:
            raise ApiError("unauthorized", "`type`: any but `click` needs the API key as `Authorization: Bearer`")
        if request.type == CLICK and request.value is not None:
            raise invalid("`value`: a plain `click` carries none; send it with another `type`")
        surface, shard = origin_of(request.decision_id)
        shards = self._surfaces.find(surface)
        for served in shards[shard] if shard < len(shards) else ():
            if address := served.keyring.address_of(request.decision_id):
                break
        else:
            raise ApiError("unknown_decision", "`decision_id`: there is no such decision")
        if request.type not in served.surface.settings.rewards:
            raise ApiError("unknown_type", f"`type`: {request.type!r} is not in the surface's `rewards`")
        return served, address

    def _accept(self, served: Served, claims: Claims, answers: dict[int, Answer]) -> None:
        surface, shard = served.surface, served.log
        open_entries = shard.read_impression_indexes(list({address.entry for _, address in claims.values()}))
        rewards = {}
        for index, (request, (entry, place)) in claims.items():
            document, impression_index = text_key(str(request.document)), open_entries.get(entry)
            impression = impression_of(impression_index, place, document) if impression_index else None
            if impression_index and not impression:
                answers[index] = _NOT_SHOWN
            else:
                slot = surface.slots.index(request.type)
                window_ms = min(impression_index.window_ms, surface.click_window_ms) if impression_index else 0
                rewards[index] = Reward(entry, place, document, slot, impression, request.value, window_ms)
        outcomes = shard.accept(list(rewards.values()), surface.conversion_window_ms)
        kinds = []
        for index, outcome in zip(rewards, outcomes, strict=True):
            answers[index] = _CLOSED if outcome == CLOSED else _ACCEPTED
            if outcome == ACCEPTED:
                kinds.append(claims[index][0].type)
        for kind in set(kinds):
            self._on_accepted(surface.owner, kind, kinds.count(kind))
