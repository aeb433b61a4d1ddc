"""Notice a document that one person alone keeps clicking. It is being pushed, and its clicks must not count."""

import numpy as np

from rankvane.arrays import Flags, Ints, Records

# For a record: its clicks, and the marks of the user and of the session that made them all, or zero.
CLICKER_FIELDS = [("clicks", "<u8"), ("clicker", "<u2", 2)]
_PUSHED_CLICKS = 3


def count_clicks(records: Records, rows: Ints, people: Ints) -> Flags:
    """Add a click on each of `rows`, and say for each whether its document is being pushed."""
    clickers = records["clicker"]
    first = records["clicks"][rows] == 0
    clickers[rows[first]] = people[first]
    clicks, columns = np.nonzero(clickers[rows] != people)
    clickers[rows[clicks], columns] = 0
    np.add.at(records["clicks"], rows, np.uint64(1))
    return is_pushed(records, rows)


def is_pushed(records: Records, rows: Ints) -> Flags:
    """Say which of these documents owe all their clicks to one person."""
    return has_one_clicker(records)[rows] & (records["clicks"][rows] >= _PUSHED_CLICKS)


def has_one_clicker(records: Records) -> Flags:
    """Say which documents have been clicked by one person and nobody else."""
    alone: Flags = (records["clicker"][:, 0] | records["clicker"][:, 1]) != 0
    return alone
