"""The words of a query or a story."""

import re
from functools import lru_cache

from rankvane.folding import fold

# Published stop lists have words such as "microsoft" and "fire". These are only what any story may have; the
# stories themselves teach the rest.
_COMMON = frozenset(
    re.findall(
        r"\w+",
        """a about after all also an and any are as at back be been before best but by can could day did do does first
        for from get had has have he her his how i if in into is it its just last like make may me more most my new news
        no not now of off on one only or other our out over people said say says she so some than that the their them
        then there these they this time to today two up us was way we week were what when where which who why will with
        world would year years you your s t
        auch auf das dem den der des die ein eine für ist mit nicht sich und von zu
        al como con de del el en la las los para por que se un una y au dans du est et le les pas pour sur une
        ao com da dos e em mais na não o os um uma che di il non per het een van op voor""",
    )
)
# Chinese and Japanese have no spaces, so each character stands alone. The ranges after them are Indic and Thai.
_WORD = re.compile(r"[\u3040-\u9fff]|(?:[^\W\u3040-\u9fff]|[\u0900-\u0e7f])+[+#]*")


def words_of(text: str) -> frozenset[str]:
    """Return a text's distinct words, folded as queries are.

    >>> sorted(words_of("Chrome's C++ PATCH, again"))
    ['again', 'c++', 'chrome', 'patch', 's']
    """
    return frozenset(_WORD.findall(fold(text)))


@lru_cache(1 << 13)
def telling_words(query: str) -> frozenset[str]:
    """Return a query's words, less the common ones."""
    return words_of(query) - _COMMON
