"""What one person's searches say together: repeats count once, and a quick related search is a reformulation."""

from collections.abc import Iterable

from rankvane.event_detector.words import telling_words

# Each is emptied when it is full, which can only let a repeat count again or miss a reformulation.
_REMEMBERED = 50_000

# A query's key and text, the hashes of the user and the session (either may be empty), and the region.
Search = tuple[int, str, bytes, bytes, str | None]


class Sessions:
    """Remembers each person's searches in the open bucket, and their last in the one before."""

    def __init__(self) -> None:
        self._seen: set[int] = set()
        self._latest: dict[bytes, str] = {}
        self._earlier: dict[bytes, str] = {}
        self._reformulated: set[int] = set()

    def next_bucket(self, elapsed: int) -> None:
        """Start a bucket. A search can still be reformulated in the bucket after its own."""
        self._earlier, self._latest = self._latest if elapsed == 1 else {}, {}
        self._seen.clear()
        self._reformulated.clear()

    def sift(self, searches: Iterable[Search]) -> tuple[list[Search], list[str]]:
        """Return the searches that are no repeats within this bucket, and the queries that were reformulated."""
        if len(self._seen) > _REMEMBERED or len(self._latest) > _REMEMBERED:
            self.next_bucket(1)
        seen, latest, earlier = self._seen, self._latest, self._earlier
        fresh, reformulated = [], []
        for search in searches:
            key, query, user, session, _ = search
            if person := session or user:
                before = latest.get(person) or earlier.get(person)
                latest[person] = query
                if before and before != query and _related(before, query):
                    pair = hash((user or session, before))
                    if pair not in self._reformulated:
                        self._reformulated.add(pair)
                        reformulated.append(before)
                by_session, by_user = hash(person) ^ key, hash(user or session) ^ key
                if by_session in seen or by_user in seen:
                    continue
                seen.add(by_session)
                seen.add(by_user)
            fresh.append(search)
        return fresh, reformulated


def _related(first: str, second: str) -> bool:
    """Say whether one query contains the other, or they share a word that is not common.

    >>> [_related("chrome", each) for each in ("google chrome", "chromebook", "the weather", "")]
    [True, True, False, False]
    """
    contained = bool(second) and (first in second or second in first)
    return contained or not telling_words(first).isdisjoint(telling_words(second))
