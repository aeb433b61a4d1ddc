"""Rules constrain a page before any policy orders it. They hold in the holdout and in degraded answers too."""

from typing import Protocol

from rankvane.contract.constraints import Constraints
from rankvane.contract.page import Page
from rankvane.errors import invalid


class Rule(Protocol):
    """Fixes the places of some candidates, whatever the policy says."""

    def constrain(self, page: Page) -> Constraints | None:
        """Return what it fixes on this page, if anything."""


class RequestPins:
    """Applies the request's own `pinned`."""

    def constrain(self, page: Page) -> Constraints | None:
        if not (pinned := page.request.pinned):
            return None
        offset = page.request.offset
        # A pin for an earlier page has missed its place, so its result is ranked like any other.
        pins = {index: pinned[key] - 1 - offset for index, key in enumerate(page.ids) if pinned.get(key, 0) > offset}
        if len(set(pins.values())) < len(pins):
            raise invalid("`pinned`: two candidates are pinned to the same position")
        return Constraints(pins)


# Where two constrain one candidate, the earlier wins.
RULES: list[Rule] = [RequestPins()]


def apply_rules(page: Page) -> Page:
    """Add every rule's constraints to the page, in place, and return it."""
    for rule in RULES:
        if found := rule.constrain(page):
            page.constraints |= found
            # A list that does not fill its page has no later page to wait for.
            if (k := page.request.k) is not None and k <= len(page.ids):
                page.size = min(k, len(page.ids) - page.constraints.held_back(k))
    return page
