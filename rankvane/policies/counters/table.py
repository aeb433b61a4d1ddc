"""The counters of many queries, side by side in arrays."""

from dataclasses import dataclass

import numpy as np

from rankvane.arrays import Flags, Floats, Ints, Keys, Records, locate
from rankvane.policies.clickers import CLICKER_FIELDS
from rankvane.policies.counters.positions import BAND_COUNT

MAX_REWARD_TYPES = 8
# What fewer people have typed may be personal. Searches that name nobody may all be one person's, so it takes many.
COMMON_PEOPLE, COMMON_ANONYMOUS = 3, 50
USUAL_MARKS = 8

PERIODS = 8

# A query has the meaning that the caller's order was made for, or a wholly new one. Formats 1 and 2 also have 1.
SETTLED, SHIFTED = 0, 2
# The chance that a click rate has changed lately, and its gamma posterior if it has.
DOUBT_FIELDS = [("doubt", "<f2"), ("changed_rate", "<f2"), ("changed_shape", "<f2")]

# Both layouts are stored as they are: changing one changes the stored format.
# A "weighted" count is discounted for people who repeat themselves. Only weighted counts teach.
QUERY = np.dtype(
    [
        ("key", "<u8"),
        ("documents", "<u2"),
        ("phase", "u1"),  # SETTLED or SHIFTED
        ("restarts", "u1"),  # it stops at 255
        ("level", "<f4"),  # its click rates against those of a typical query; for a segment, its divergence
        ("segment", "<u8"),  # zero for a whole query. A segment's `key` is the query's xor this.
        ("widest", "<f8"),  # its longest list of candidates lately
        ("searches", "<f8"),  # weighted
        ("randomised", "<f8"),  # the part of `searches` that a randomised policy answered
        ("anonymous", "<f8"),  # the part of `searches` that had neither user nor session
        ("people", "<f8"),  # how many different people made the rest
        ("repetition", "<f8"),  # the sum over those people of the logarithm of their searches
        ("first_people", "<u2", (COMMON_PEOPLE, 2)),  # marks of their users and sessions, or zeros
        ("usual_list", "<u2", USUAL_MARKS),  # this and the next are for `usual_list`
        ("usual_votes", "u1"),
        ("traffic_at", "<f8"),  # the rest are for `dilution`: the shard's traffic at its latest search
        ("gap", "<f4"),  # the traffic between two of its searches lately
        ("usual_searches", "<f4"),
        ("usual_traffic", "<f4"),
        ("short_expected", "<f4"),  # since its clicks began to fall short
        ("short_clicks", "<f4"),
        ("robots", "<f2"),  # their share of its searches lately
        ("shared_searches", "<f4"),  # its `searches` when other queries were last told of its clicks
        *DOUBT_FIELDS,  # for the candidates that have never been shown
        ("restarted_ms", "<i8"),
        ("changed_ms", "<i8"),  # when its latest confirmed change began
        ("judged_ms", "<i8"),  # this and the next two are for `event_detector.hazard`
        ("suspected_ms", "<i8"),
        ("suspicion", "<f4"),
        ("starts_ms", "<i8", PERIODS),  # the rest are for `periods`
        ("odds", "<f4", (PERIODS, 3)),
        ("robot_looks", "<f4", PERIODS),
    ]
)
DOCUMENT = np.dtype(
    [
        ("key", "<u8"),  # the query's key xor the document's
        ("impressions", "<u8"),
        *CLICKER_FIELDS,
        ("gain", "<f4"),  # what exp3 has added to its log weight
        ("seen_at", "<u4"),  # when it was last a candidate, in seconds
        ("rank", "<u4"),  # its usual incoming rank, from zero
        ("shown", "<f4", BAND_COUNT),  # weighted
        ("clicked", "<f4", BAND_COUNT),  # weighted
        ("events", "<f4", MAX_REWARD_TYPES),  # weighted, by reward slot; slot 0 is the click
        ("rank_offset", "<f4"),  # its mean log rank less that of `rank`
        ("listed", "u1"),  # how many lists that mean rests on
        ("log_value", "<f2"),  # see `values`
        ("repeated", "?"),  # whether it had a click from someone who had clicked it before, under any query
        *DOUBT_FIELDS,
        ("own_rate", "<f2"),  # the gamma prior of a rate that has changed, in place of its rank's; or zeros
        ("own_shape", "<f2"),
        ("changed_ms", "<i8"),
        ("hint", "<f2"),  # the rate that it had before a change, or has changed to in a related query; or zero
        ("before_restart", "<u4", 2),  # impressions and clicks from before the latest restart that was not undone
        ("before_change", "<u4", 2),  # the same for the latest that was confirmed
        ("recent", "<f4", (PERIODS, 2)),  # see `periods`
    ]
)


def is_witnessed(queries: Records) -> Flags:
    """Say which queries two people have searched. What one person did moves nothing until then."""
    witnessed: Flags = queries["people"] + queries["anonymous"] > 1
    return witnessed


def sole_people(queries: Records) -> Ints:
    """Return the mark of each query's first person, or zero. Until it is witnessed, that is its only one."""
    users, sessions = queries["first_people"][:, 0].T
    people: Ints = users + sessions * (users == 0)
    return people


def is_common(queries: Records) -> Flags:
    """Whether enough people have searched each query for its text to be stored outside the log."""
    marked = queries["first_people"][:, -1].any(axis=1)
    common: Flags = marked | (queries["people"] + queries["anonymous"] >= COMMON_ANONYMOUS)
    return common


def since_restart(documents: Records) -> Ints:
    """Return the impressions and the clicks of each document since its query's latest restart, in the last axis."""
    counts = np.stack([documents["impressions"], documents["clicks"]], axis=-1).astype(int)
    fresh: Ints = np.maximum(counts - documents["before_restart"], 0)
    return fresh


@dataclass
class Table:
    """QUERY records, with the DOCUMENT records and ids of their documents."""

    queries: Records
    documents: Records
    """Grouped by query, in the order of `queries`."""
    names: list[str]
    """The id of each document."""

    def __add__(self, other: "Table") -> "Table":
        queries, documents = (
            np.concatenate([self.queries, other.queries]),
            np.concatenate([self.documents, other.documents]),
        )
        return Table(queries, documents, self.names + other.names)

    def rows(self, keys: Keys) -> Records:
        """Return the DOCUMENT record of each key, which is blank for one that has none."""
        rows = locate(self.documents["key"], keys)
        found: Records = (
            self.documents.take(rows, mode="clip") if len(self.documents) else np.zeros(len(keys), DOCUMENT)
        )
        found[rows < 0] = np.zeros(1, DOCUMENT)
        return found

    def clicks(self) -> Floats:
        """Return all the clicks that each query has had."""
        return np.bincount(self.owners(), self.documents["clicks"], len(self.queries)).astype(float)

    def owners(self) -> Ints:
        """Return the index of each document's query."""
        return np.arange(len(self.queries)).repeat(self.queries["documents"])
