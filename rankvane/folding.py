"""Fold the differences between two texts that a reader does not see, or does not mean."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import takewhile

# Unicode's Default_Ignorable_Code_Point, less the two joiners. It is written out because `unicodedata` lacks it, and
# because queries' keys must not change with a library's version. It includes the ranges reserved for more of the kind.
_IGNORABLE = (
    r"\u00ad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b\u200e\u200f\u202a-\u202e\u2060-\u206f\u3164"
    r"\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufff8\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff"
)
_NON_JOINER, _JOINER, _DOT_ABOVE = "\u200c", "\u200d", "\u0307"
_AFFECTED = re.compile(f"[{_IGNORABLE}{_NON_JOINER}{_JOINER}{_DOT_ABOVE}]")
# The tags after a black flag stay, since they say whose flag it is.
_FLAG_OR_IGNORABLE = re.compile(rf"(\U0001f3f4[\U000e0020-\U000e007f]+)|[{_IGNORABLE}]")
_JOINERS = re.compile(f"[{_NON_JOINER}{_JOINER}]+")
_DOTTED_I = re.compile(f"i{_DOT_ABOVE}+")
_EMOJI = re.compile(r"[\u2190-\u2bff\U0001f000-\U0001faff]")
_ARABIC_LETTER = re.compile(r"[\u0620-\u064a\u066e-\u06d3\u06d5\u06fa-\u06ff\u0750-\u077f]")
# Hamza, and the alefs, dals, rehs and waws, join nothing that follows them anyway.
_NEVER_JOINS_NEXT = re.compile(r"[\u0621\u0627\u0629\u062f-\u0632\u0648\u0688-\u0699\u06c3-\u06cb\u06d2\u06d5]")
_VIRAMA = 9


def fold_case(text: str) -> str:
    """Fold a text's case, Unicode form and spaces. It must not change: Rankvane 0.1.0 keyed queries by it."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", unicodedata.normalize("NFKD", text).casefold())
    return " ".join(text.casefold().split())


def fold(text: str) -> str:
    r"""Fold what `fold_case` does, and drop invisible characters and the second dot that a capital İ leaves.

    >>> fold("\ufeff\u0130N\u015eAAT so\u00adfa\u200b")
    'inşaat sofa'
    """
    text = fold_case(text)
    if text.isascii() or not _AFFECTED.search(text):
        return text
    text = _FLAG_OR_IGNORABLE.sub(r"\1", unicodedata.normalize("NFKD", text))
    text = _JOINERS.sub(lambda run: run[0][0] if _changes_spelling(run) else "", text)
    # Marks that an invisible character kept apart may now be out of order.
    return fold_case(_DOTTED_I.sub("i", unicodedata.normalize("NFKD", text)))


def _changes_spelling(joiners: re.Match[str]) -> bool:
    """Say whether these joiners show: at an Indic virama, inside a Persian word, or inside an emoji."""
    text, start, end = joiners.string, joiners.start(), joiners.end()
    before = _marks(text[at] for at in range(start - 1, -1, -1))
    after = _marks(text[at] for at in range(end, len(text)))
    if _VIRAMA in before + after:
        return True
    base = start - len(before) - 1
    if base < 0:
        return False
    if text[start] == _JOINER:
        return bool(_EMOJI.match(text, base) and _EMOJI.match(text, end))
    in_word = _ARABIC_LETTER.match(text, base) and _ARABIC_LETTER.match(text, end)
    return bool(in_word and not _NEVER_JOINS_NEXT.match(text, base))


def _marks(characters: Iterable[str]) -> list[int]:
    """Return the combining classes of the marks that these characters start with."""
    return list(takewhile(bool, map(unicodedata.combining, characters)))
