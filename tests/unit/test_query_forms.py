"""Which spellings are one query."""

import csv
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rankvane.core.hashing import normal_query
from rankvane.event_detector.words import words_of
from rankvane.folding import fold_case
from tests.support.commands import rankvane
from tests.support.query_forms import FORMS

ENGLAND, SCOTLAND = (
    "\U0001f3f4" + "".join(chr(0xE0000 + ord(each)) for each in f"{code}\x7f") for code in ("gbeng", "gbsct")
)
TRICKY = "iIa \u0130\u0307\u0301\u0323\u0315\u094d\u0915\u200b\u200c\u200d\u034f\ufe0f\u0645\u0622\u064e\U0001f468"


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        *FORMS.items(),
        ("I\u0307STANBUL", "istanbul"),
        ("\ufeffso\u00adfa\u2060", "sofa"),
        ("\u202bsofa\u202c \u200e \u2066bed\u2069", "sofa bed"),
        ("so\u200cf\u200da", "sofa"),
        ("cafe\u200b\u0301", "caf\u00e9"),
        ("\u2764\ufe0f", "\u2764"),
        ("\u845b\U000e0100", "\u845b"),
        ("\u3164", ""),
        ("\u0645\u06cc\u200c\u200c\u0631\u0648\u0645\u200c", "\u0645\u06cc\u200c\u0631\u0648\u0645"),
        ("\u06a9\u0627\u0631\u200c\u0647\u0627", "\u06a9\u0627\u0631\u0647\u0627"),
    ],
    ids=ascii,
)
def test_forms_that_read_alike_are_one_query(typed, plain):
    assert normal_query(typed) == plain
    assert words_of(typed) == words_of(plain)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        pytest.param(
            "\u0646\u0627\u0645\u0647\u200c\u0627\u06cc", "\u0646\u0627\u0645\u0647\u0627\u06cc", id="Persian"
        ),
        pytest.param("\u0926\u0930\u094d\u200d\u092f\u093e", "\u0926\u0930\u094d\u092f\u093e", id="Marathi"),
        pytest.param("\u09b0\u200d\u09cd\u09af", "\u09b0\u09cd\u09af", id="Bengali"),
        pytest.param("\U0001f469\u200d\U0001f680", "\U0001f469\U0001f680", id="astronaut"),
        pytest.param(ENGLAND, SCOTLAND, id="flags"),
        pytest.param("s\u0131ra", "sira", id="dotless i"),
        pytest.param("\u017cal", "zal", id="dotted z"),
    ],
)
def test_forms_that_read_differently_stay_apart(one, other):
    assert (normal_query(one), normal_query(other)) == (one, other)


@given(st.text(TRICKY) | st.text())
def test_the_former_form_and_the_present_one_lead_to_the_same_query(typed):
    # Archives have the former form. And a former key that differs from its query's must be no other query's.
    assert normal_query(fold_case(typed)) == normal_query(normal_query(typed)) == normal_query(typed)


def test_export_joins_the_forms(tmp_path):
    with (tmp_path / "log.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(
            [("query", "document", "click"), *((each, "a", 1) for each in (*FORMS, *FORMS.values()))]
        )
    judgments = json.loads(rankvane("export", tmp_path / "log.csv", "--json").stdout)["judgments"]
    assert {each["query"]: each["impressions"] for each in judgments} == dict.fromkeys(FORMS.values(), 2)
