"""The words of a query or a story."""

import re
import unicodedata
from functools import cache, lru_cache

from stop_words import get_stop_words

_LANGUAGES = "en", "de", "es", "fr", "it", "nl", "pt"
# Chinese and Japanese have no spaces, so each character stands alone. The ranges after them are Indic and Thai.
_WORD = re.compile(r"[\u3040-\u9fff]|(?:[^\W\u3040-\u9fff]|[\u0900-\u0e7f])+[+#]*")


def words_of(text: str) -> frozenset[str]:
    """
    >>> sorted(words_of("Chrome's C++ PATCH, again"))
    ['again', 'c++', 'chrome', 'patch', 's']
    """
    return frozenset(_WORD.findall(unicodedata.normalize("NFKC", text).casefold()))


@lru_cache(1 << 13)
def telling_words(query: str) -> frozenset[str]:
    return words_of(query) - _common_words()


@cache
def _common_words() -> frozenset[str]:
    return frozenset(word for language in _LANGUAGES for word in get_stop_words(language))
