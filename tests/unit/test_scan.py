import json
from datetime import datetime, timedelta

import numpy as np
import pytest

from rankvane.errors import CommandError
from rankvane.simulation.shifting.scanning import scan
from rankvane.tabular.series import Series, read_series
from tests.support.commands import rankvane

TIMES = [datetime(2027, 1, 12, 23, 30), datetime(2027, 1, 13), datetime(2027, 1, 13, 13, 30)]
COUNTS = [5, 1200, 0]


def table(row, head="timestamp,value\n"):
    return head + "".join(row.format(time, count) + "\n" for time, count in zip(TIMES, COUNTS, strict=True))


SAVED = {
    "clean": table("{},{}"),
    "no header": table("{},{}", ""),
    "windows": "\ufeff" + table("{},{}\r"),
    "american": table('{:%m/%d/%y %I:%M %p},"{:,}"'),
    "british": table("{:%d/%m/%Y %H:%M},{}"),
    "german": table("{:%d.%m.%Y %H:%M};{},0", "Zeit;Wert\n"),
    "month names": table('"{:%b %d, %Y %H:%M}",{}'),
    "a title and other columns": table("x,{1},{0},7\n,,,", "Tweets, by hour,,\n\nTag,VALUE,Timestamp,Rank\n"),
    "the time apart": table("{0:%Y-%m-%d}\t{0:%H:%M}\t{1}", "date\ttime\tsearches\n"),
    "newest first, with a gap": "\n".join(["2027-01-14,n/a", *reversed(table("{},{}", "").splitlines())]),
    "two files joined": table("{},{}") * 2,
}


@pytest.mark.parametrize("form", SAVED)
def test_a_series_reads_the_same_however_it_was_saved(tmp_path, form):
    (tmp_path / "s.csv").write_bytes(SAVED[form].encode())
    assert read_series(tmp_path / "s.csv") == Series(TIMES, COUNTS)


@pytest.mark.parametrize("cell", ["1799796600", "1799796600000", "46399.979166667", "2027-01-12T23:30:00Z"])
def test_numbers_can_be_times(tmp_path, cell):
    later = cell.replace("966", "967").replace(".97", ".98").replace("30", "31")
    (tmp_path / "s.csv").write_text(f"time,count\n{cell},1\n{later},2\n")
    assert read_series(tmp_path / "s.csv").times[0].replace(tzinfo=None) == TIMES[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("01/02/2027,1\n01/03/2027,2\n", "--day-first"),
        ("13/02/2027,1\n02/14/2027,2\n", "line 2: '02/14/2027' is not a date"),
        (SAVED["clean"] + "soon,4\n", "line 5: 'soon' is not a date"),
        (SAVED["clean"] + "2027-02-01,many\n", "line 5: 'many'"),
        (SAVED["clean"] + "2027-02-01,-4\n", "line 5: '-4' is not a count"),
        (SAVED["clean"] + "2027-02-01T00:00Z,4\n", "time zone"),
        (table("{},{},1", "when,a,b\n"), "--value"),
        ("2027-01-01;1.000\n2027-01-02;9.500\n", "decimal point or a thousands"),
        ("a,b\nc,d\n", "no rows"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, text, cause):
    (tmp_path / "s.csv").write_text(text)
    with pytest.raises(CommandError, match=cause):
        read_series(tmp_path / "s.csv")


def test_scan_finds_a_surge_in_a_daily_rhythm(tmp_path):
    steps = np.arange(6 * 288)
    counts = np.random.default_rng(0).poisson(220 + 200 * np.sin(steps * 2 * np.pi / 288))
    counts[1200:1230] *= 5
    rows = [f"{TIMES[1] + timedelta(minutes=5 * step)},{count}" for step, count in enumerate(counts)]
    (tmp_path / "$a_$.csv").write_text("\n".join(rows))
    printed = rankvane("events", "scan", tmp_path / "$a_$.csv", "--json", "--plot", tmp_path / "alarms.png")
    assert [each["time"] for each in json.loads(printed.stdout)["alarms"]] == ["2027-01-17T04:00:00"]
    assert (tmp_path / "alarms.png").read_bytes().startswith(b"\x89PNG")


def alarmed_rows(counts):
    times = [TIMES[1] + timedelta(minutes=5 * step) for step in range(len(counts))]
    return [times.index(alarm.time) for alarm in scan(Series(times, counts.tolist()))]


@pytest.mark.parametrize("level", [0.3, 10, 5000])
def test_an_extreme_count_alarms_from_the_first_hours_on(level):
    counts = np.random.default_rng(0).poisson(level, 500)
    counts[[20, 400]] = 4 * level + 30
    assert alarmed_rows(counts) == [20, 400]


def test_an_extreme_count_alarms_even_after_larger_ones():
    counts = np.random.default_rng(0).poisson(10, 1500)
    counts[[100, 200, 300, 1400]] = 300, 300, 300, 250
    assert alarmed_rows(counts) == [100, 200, 300, 1400]
