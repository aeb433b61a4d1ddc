import gzip
import json

import numpy as np
import pytest

from rankvane.errors import CommandError
from rankvane.evaluation.logs.opening import open_log


def lines(*records):
    return "\n".join(map(json.dumps, records))


def impressions(tmp_path, text):
    """Each a query, its number of candidates, a document, its position, its click and its propensity."""
    (tmp_path / "log.gz").write_bytes(gzip.compress(text.encode()))
    found = []
    for slates in open_log(str(tmp_path / "log.gz"), None, ["click"]).batches():
        for row, place in np.argwhere(slates.shown >= 0).tolist():
            own = row % len(slates.candidates)
            query, candidates = slates.queries[slates.query[own]], slates.candidates[own]
            propensity = None if slates.propensities is None else slates.propensities[row, place]
            name = slates.names[candidates[slates.shown[row, place]]]
            found.append(
                (
                    query,
                    (candidates >= 0).sum(),
                    name,
                    slates.positions[row, place],
                    slates.reward("click")[row, place],
                    propensity,
                )
            )
    return found


CLEAN = "query,document,position,click,propensity\nlamp,a,1,0,0.5\nlamp,7,2,1,0.25\n"
SAVED = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs and spaces": CLEAN.replace(",", "\t "),
    "a title and empty rows": "Clicks of the week\n\n" + CLEAN.replace("5\n", "5\n,,,,\n\n") + "Exported on Monday\n",
    "other names and words": "Query,Item ID,Rank,Clicked,pscore,Note\nLamp,a,0,FALSE,0.5,\nlamp,7,1,true,0.25,x\n",
    "json rows": lines(
        {"query": "lamp", "document": "a", "position": 1, "click": False, "propensity": 0.5},
        {"query": "lamp", "document": 7, "position": 2, "click": True, "propensity": 0.25},
    ),
    "json searches": lines({"query": "lamp", "results": ["a", 7], "clicks": ["7"], "propensities": [0.5, 0.25]}),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_log_reads_the_same_however_it_was_saved(tmp_path, form):
    assert impressions(tmp_path, SAVED[form]) == [("lamp", 2, "a", 0, 0, 0.5), ("lamp", 2, "7", 1, 1, 0.25)]


def test_dsjson_has_costs_and_counts_actions_from_one(tmp_path):
    event = {"_label_cost": -1, "_label_probability": 0.8, "_label_Action": 2, "a": [2, 1], "p": [0.8, 0.2]}
    event["c"] = {"_multi": [{"_tag": "x"}, {"i": {"id": "y"}}]}
    assert impressions(tmp_path, lines(event, {"RewardValue": 1, "EventId": "e"}, event | {"_skipLearn": True})) == [
        ("", 2, "y", 0, 1, 0.8)
    ]


def test_ubi_events_join_their_queries_in_any_order(tmp_path):
    def event(query, action, name, ordinal):
        attributes = {"object": {"object_id": name}, "position": {"ordinal": ordinal}}
        return {"query_id": query, "action_name": action, "event_attributes": attributes}

    records = [
        {"index": {}},
        event("1", "click", "b", 1),
        event("1", "impression", "b", 1),
        event("1", "impression", "a", 0),
    ]
    records += [
        {"query_id": "1", "user_query": "lamp"},
        {"query_id": "2", "user_query": "ink", "query_response_hit_ids": ["c"]},
    ]
    assert impressions(tmp_path, lines(*records)) == [
        ("lamp", 2, "a", 0, 0, None),
        ("lamp", 2, "b", 1, 1, None),
        ("ink", 1, "c", 0, 0, None),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN + "lamp,a,1,0,\n", "propensity is missing"),
        (CLEAN + "lamp,a,1,0,0\n", "propensity is 0"),
        (CLEAN + "lamp,a,1,0,50\n", "at most 1"),
        (CLEAN + "lamp,a,1.5,0,1\n", "position is 1.5"),
        (CLEAN + "lamp,a,1,maybe,1\n", "'maybe'"),
        (CLEAN + "lamp,a,1\n", "3 fields"),
        (CLEAN.replace("click", "x"), "no column `click`"),
        (SAVED["json searches"] + '\n{"results": ["a"]}', "no propensities"),
        ('{"results": ["a"], "clicks": ["b"]}', "line 1: 'b'"),
        ('[{"results": []}]', "JSON Lines"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, text, cause):
    with pytest.raises(CommandError, match=cause):
        impressions(tmp_path, text)
