import gzip
import json

import pytest

from rankvane.errors import CommandError
from rankvane.simulation.labelled.table import Labelled, read_labelled
from tests.support.commands import rankvane

CLEAN = "size,colour,kind\n1.5,red,cat\n20,dark blue,dog\n,red,cat\n-3,red,dog\n"
EXPECTED = Labelled(
    [
        {"size": size, "colour": colour}
        for size, colour in [(1.5, "red"), (20, "dark blue"), (None, "red"), (-3, "red")]
    ],
    [0, 1, 0, 1],
    ["cat", "dog"],
)
SAVED = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "a title": "Pets of the week\n\n" + CLEAN,
    "a padded title and empty rows": "Pets,,\n,,\n" + CLEAN.replace("dog\n", "dog\n,,\n\n"),
    "a trailing separator": CLEAN.replace("\n", ",\n"),
    "other cases and marks": CLEAN.replace("-3,red,dog", "-3,RED,Dog").replace("\n,red", "\nN/A,red"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, form):
    (tmp_path / "pets.csv").write_bytes(SAVED[form].encode())
    assert read_labelled(tmp_path / "pets.csv", None, []) == EXPECTED


@pytest.mark.parametrize("cells", [("1,234.5", "2"), ("1.234,5", "2"), ("1\u00a0234,50", "2,0"), ("1.2345e3", "+2.")])
def test_numbers_may_have_their_thousands_grouped(tmp_path, cells):
    (tmp_path / "pay.csv").write_text("pay;kind\n" + f"{cells[0]};a\n{cells[1]};b\n" * 2, "utf-8")
    assert read_labelled(tmp_path / "pay.csv", None, []).contexts[:2] == [{"pay": 1234.5}, {"pay": 2}]


def test_columns_go_by_number_without_a_header(tmp_path):
    (tmp_path / "pets.txt.gz").write_bytes(gzip.compress(b"p x 1\ne  y 2\np x 3\ne x 4\n"))
    table = read_labelled(tmp_path / "pets.txt.gz", "1", ["2"])
    assert table == Labelled([{"column 3": value} for value in (1, 2, 3, 4)], [1, 0, 1, 0], ["e", "p"])


@pytest.mark.parametrize(
    ("text", "label", "cause"),
    [
        (CLEAN + "1,2\n", None, "line 6: 2 fields"),
        (CLEAN + "12 cm,red,cat\n", None, "line 6: '12 cm'"),
        (CLEAN + "1,red,\n", None, "line 6: 'kind' has no label"),
        (CLEAN, "species", "no column 'species'"),
        ("a,b\n1,2\n3,4\n5,6\n", None, "--label"),
        ("a;b\n1,234;x\n5;y\n6;x\n7;y\n", None, "decimal comma or a thousands"),
        ("", None, "not a table"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, text, label, cause):
    (tmp_path / "pets.csv").write_text(text)
    with pytest.raises(CommandError, match=cause):
        read_labelled(tmp_path / "pets.csv", label, [])


def test_simulate_plays_a_table_and_the_context_world(tmp_path):
    rows = [f"{at * 37 % 1000},{'tall' if at * 37 % 1000 > 500 else 'short'}" for at in range(2000)]
    (tmp_path / "heights.csv").write_text("\n".join(["height,kind", *rows]))

    def lost(*words):
        printed = json.loads(rankvane("simulate", *words, "--json", "--plot", tmp_path / "plot.svg").stdout)
        return {name: figures["clicks_lost"] for name, figures in printed["policies"].items()}

    on_table = lost(tmp_path / "heights.csv")
    assert on_table["thompson:glm"] < 200 < 900 < on_table["thompson"]
    in_world = lost("--world", "context", "--queries", 3, "--searches", 8000)
    assert in_world["thompson:glm"] < 0.6 * in_world["thompson"]
