"""Which pools a query belongs to. A pool adds up the clicks of all queries that have something in common.

Every query is in the surface's pool. It is also in one for each of its words and one for its first result, and in
four clusters: those of the queries with the same words, with the same first result, and with much the same results.
"""

import re
from collections.abc import Callable, Sequence

import numpy as np

from rankvane.arrays import Flags, Keys

_MOST_WORDS, CLUSTER_COUNT = 6, 4
POOL_COUNT = _MOST_WORDS + 1 + CLUSTER_COUNT
# The columns of a query's pools.
WORDS, FIRST_RESULT, CLUSTERS = slice(0, _MOST_WORDS), _MOST_WORDS, slice(_MOST_WORDS + 1, POOL_COUNT)

# Scripts that put no spaces between words: Thai, Lao, Burmese, Khmer, Japanese and Chinese.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_TOKEN = re.compile(rf"([{_UNSPACED}]+)|([^\s!-/:-@\[-`{{-~\u2010-\u2027\u3001-\u3003{_UNSPACED}]+)")
_DIGIT = re.compile(r"\d")
_STEM_LETTERS = 4
COMPARED_RESULTS = 20
_MIXERS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0xD6E8FEB86659FD93, 0xA24BAED4963EE407], np.uint64)
_HALF = np.uint64(32)


def stems(query: str) -> list[str]:
    """Return a query's distinct words, cut short so that most endings are gone in any language.

    >>> stems("running shoes, size 10000"), stems("東京タワー")
    (['runn', 'shoe', 'size', '10000'], ['東京', '京タ', 'タワ', 'ワー'])
    """
    found = []
    for unspaced, word in _TOKEN.findall(query):
        if word:
            found.append(word if _DIGIT.search(word) else word[:_STEM_LETTERS])
        else:
            found += [unspaced[at : at + 2] for at in range(max(len(unspaced) - 1, 1))]
    return list(dict.fromkeys(found))


def pool_keys(queries: Sequence[str], hash_text: Callable[[str], int], documents: Keys, leading: Flags) -> Keys:
    """Return a row of 32-bit pool keys for each query, with zero for none.

    `documents` has each query's results in the caller's order, and `leading` marks those that are of a first page.
    """
    keys = np.zeros((len(queries), POOL_COUNT), np.uint64)
    for row, words in zip(keys, map(stems, queries), strict=True):
        if words:
            hashes = [hash_text(f"\0{each}") for each in words[:_MOST_WORDS]]
            row[: len(hashes)], row[CLUSTERS.start] = hashes, hash_text("\0\0" + " ".join(sorted(words)))
    if documents.size:
        documents, leading = documents[:, :COMPARED_RESULTS], leading[:, :COMPARED_RESULTS]
        # Two lists have the same least hash about as often as they share results (Broder 1997).
        least = np.where(leading[..., None], documents[..., None] * _MIXERS, ~np.uint64(0)).min(axis=1) * _MIXERS
        keys[:, FIRST_RESULT], keys[:, CLUSTERS.start + 1] = (documents[:, :1] * leading[:, :1] * _MIXERS[:2]).T
        keys[:, CLUSTERS.start + 2 :] = (least[:, :2] ^ least[:, 2:]) * leading[:, :1]
    return keys >> _HALF
