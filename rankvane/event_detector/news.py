"""A rise in the stories that mention a query."""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from rankvane.arrays import Floats, text_keys
from rankvane.event_detector.rise import rise
from rankvane.event_detector.sketch import Sketch
from rankvane.event_detector.words import telling_words, words_of

# Feeds are polled every five buckets, so this spans three polls.
RECENT_BUCKETS = 15
_MOST_RECENT_STORIES = 2000
_KEPT = 0.5 ** (1 / 1440)
_LEAST_RISE = 3
_SIGMAS = 3.5
# Until there is history, any word is expected in one story of a hundred.
_IMAGINED_MENTIONS, _IMAGINED_STORIES = 1, 100
_FRESH_BUCKETS = 2


class Story(NamedTuple):
    id: str
    bucket: int
    text: str


class Background(msgspec.Struct):
    """How often each word has been in stories that are no longer recent."""

    mentions: Sketch = msgspec.field(default_factory=Sketch)
    stories: float = 0
    buckets: float = 0
    last_story: str = ""


class RecentStories:
    """Indexes the latest stories by word, and moves older ones into the background."""

    def __init__(self, background: Background) -> None:
        self._background = background
        self._recent: deque[tuple[Story, frozenset[str]]] = deque()
        self._mentioned_in: defaultdict[str, set[str]] = defaultdict(set)
        self.last_story = background.last_story

    def __bool__(self) -> bool:
        return bool(self._recent)

    def add(self, stories: Iterable[Story], bucket: int) -> None:
        for story in stories:
            words, self.last_story = words_of(story.text), story.id
            if story.bucket <= bucket - RECENT_BUCKETS:
                self._retire(story, words)
                continue
            self._recent.append((story, words))
            for word in words:
                self._mentioned_in[word].add(story.id)
        self._expire(bucket)

    def score(self, queries: Sequence[str], bucket: int, elapsed: int) -> Floats:
        """Score each query's rise in stories that have all its words. One of only common words scores zero."""
        background, kept = self._background, _KEPT**elapsed
        background.mentions.cells *= np.float32(kept)
        background.stories *= kept
        background.buckets = background.buckets * kept + (1 - kept) / (1 - _KEPT)
        self._expire(bucket)
        (now, before, steady), nowhere = np.zeros((3, len(queries))), set[str]()
        # Until the background has filled, the earlier of the recent stories stand in for it.
        young = background.buckets < 2 * RECENT_BUCKETS
        standing = {story.id for story, _ in self._recent if young and story.bucket <= bucket - _FRESH_BUCKETS}
        for row, query in enumerate(queries if self._recent else ()):
            telling = telling_words(query)
            if telling and telling <= self._mentioned_in.keys():
                words = words_of(query)
                stories = set.intersection(*(self._mentioned_in.get(word, nowhere) for word in words))
                now[row], steady[row] = len(stories), len(stories & standing)
                before[row] = background.mentions.at_most(text_keys(words)).min()
        by_time = before * RECENT_BUCKETS / max(background.buckets - RECENT_BUCKETS, RECENT_BUCKETS)
        odds = (before + _IMAGINED_MENTIONS) / (np.maximum(background.stories - before, 0) + _IMAGINED_STORIES)
        expected = np.max([by_time, odds * (len(self._recent) - now), steady], axis=0) + 0.05
        return rise(now, expected, _LEAST_RISE, _SIGMAS)

    def _expire(self, bucket: int) -> None:
        recent = self._recent
        while recent and (recent[0][0].bucket <= bucket - RECENT_BUCKETS or len(recent) > _MOST_RECENT_STORIES):
            story, words = recent.popleft()
            for word in words:
                self._mentioned_in[word].discard(story.id)
                if not self._mentioned_in[word]:
                    del self._mentioned_in[word]
            self._retire(story, words)

    def _retire(self, story: Story, words: frozenset[str]) -> None:
        self._background.mentions.add(text_keys(words))
        self._background.stories += 1
        self._background.last_story = story.id
