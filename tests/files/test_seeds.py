import json

import pytest

from engine.errors import InputError
from engine.files.cells import SeedOptions
from engine.files.seeds import read_rows
from tests.sandbox.building import backend_of

COLUMNS = {"zip": "TEXT", "full_name": "VARCHAR(80)", "total": "DECIMAL(9,2)", "placed": "TEXT", "gift": "BOOLEAN"}
ROWS = [
    {"zip": "01234", "full_name": "Müller, José", "total": 1234.5, "placed": "2024-02-01", "gift": 1},
    {"zip": "00501", "total": -3, "placed": "2024-03-25", "gift": 0},
]
CLEAN = 'zip,full_name,total,placed,gift\n01234,"Müller, José",1234.5,2024-02-01,1\n00501,,-3,2024-03-25,0\n'
SAVED = {
    "clean.csv": CLEAN,
    "german.csv": "Zip;Full Name;Total;Placed;Gift\n01234;Müller, José;1.234,50 €;01.02.2024;WAHR\n"
    "00501;;-3,00 €;25.03.2024;FALSCH\n",
    "american.csv": 'ZIP, FullName, Total, Placed, Gift\n="01234", "Müller, José", "$1,234.50", 2/1/2024, Yes\n'
    "'00501, , ($3.00), 3/25/2024, No",
    "titled.csv": f'sep=,\nTotal,,,,\n"Orders, 2024\n,,,,\n{CLEAN},,,,\n\n',
    "margins.csv": "".join(f",{line},,\n\n" for line in CLEAN.splitlines()),
    "mac.csv": CLEAN.replace("é", "e\u0301").replace(" ", "\xa0"),
    "tabs.TSV": "zip\tfull-name\ttotal\tplaced\tgift\n01234\tMüller, José \t1 234,5\t1 Feb 2024\tt\n"
    "00501\t\t\u22123\tMonday, March 25th, 2024\tf\n",
    "list.json": json.dumps(ROWS),
    "lines.jsonl": "\n\n".join(map(json.dumps, ROWS)),
}


@pytest.fixture
def read(tmp_path):
    def read(text, columns=COLUMNS, name="t.csv", **options):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return read_rows(tmp_path / name, columns, SeedOptions(**options))

    return read


@pytest.fixture
def column(read):
    def column(declared, *cells, name="a", **options):
        rows = read(f"id;{name}\n" + "".join(f"1;{cell}\n" for cell in cells), {"id": "INT", name: declared}, **options)
        return [row[name] for row in rows]

    return column


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_clean_rows(read, name):
    assert read(SAVED[name], name=name) == ROWS


@pytest.mark.parametrize(
    ("declared", "cells", "values"),
    [
        ("REAL", ["1.234", "0,5"], [1234, 0.5]),
        ("REAL", ["1.234", "0.5"], [1.234, 0.5]),
        ("REAL", ["1'234.5", "1,23,456.5", "1e-3", "NULL"], [1234.5, 123456.5, 0.001, None]),
        ("INTEGER", ["1.234", "007", "TRUE", "9223372036854775807"], [1234, 7, 1, 2**63 - 1]),
        ("DATE", ["01/02/2024", "13/02/2024 00:00", "20240105"], ["2024-02-01", "2024-02-13", "2024-01-05"]),
        ("DATETIME", ["1/13/2024 12:05 AM", "2024/1/5 2:30 pm UTC"], ["2024-01-13 00:05:00", "2024-01-05 14:30:00Z"]),
        ("TIMESTAMP", ["2024-01-05T14:30:00+01:00", "1700000000"], ["2024-01-05T14:30:00+01:00", 1700000000]),
        ("TEXT", ["1.2.24", "1/2/2024", "1,5", "Null"], ["1.2.24", "1/2/2024", "1,5", "Null"]),
        ("REAL", ["-$5", "($5)", "5 USD", "5"], [-5, -5, 5, 5]),
        ("POINT", ["(1,200)"], ["(1,200)"]),
        ("BLOB", ["x'00ff'"], [b"\0\xff"]),
        ("", ["7", "007", "1.5"], [7, "007", 1.5]),
    ],
)
def test_cells_take_their_columns_type(column, declared, cells, values):
    assert column(declared, *cells) == values


@pytest.mark.parametrize(
    ("declared", "cell", "message", "option", "value"),
    [
        ("REAL", "1.234", "could be 1234 or 1.234. Set decimal", {"decimal": ","}, 1234),
        ("INTEGER", "1,000", "Set decimal", {"decimal": "."}, 1000),
        ("DATE", "01/02/2024", "could be 2024-02-01 or 2024-01-02", {"date_order": "mdy"}, "2024-01-02"),
        ("TEXT", "01/02/2024", "Set date_order", {"date_order": "dmy"}, "2024-02-01"),
        ("DATE", "01/02/24", "two-digit year", {"verbatim": ("a",)}, "01/02/24"),
        ("TEXT", "NULL", "text or no value", {"verbatim": ("a",)}, "NULL"),
        ("TEXT", "4.11111E+15", "a spreadsheet lost", {"verbatim": ("a",)}, "4.11111E+15"),
    ],
)
def test_an_ambiguous_cell_is_refused_until_an_option_settles_it(column, declared, cell, message, option, value):
    with pytest.raises(InputError, match=rf't\.csv, line 2, column "a": .*{message}'):
        column(declared, cell)
    assert column(declared, cell, **option) == [value]


def test_the_rest_of_the_file_settles_a_cell(read):
    columns = {"a": "REAL", "b": "REAL"}
    assert read("a;b\n1.234;0,5", columns) == [{"a": 1234, "b": 0.5}]
    assert read("a,b\n1.234,2", columns) == [{"a": 1.234, "b": 2}]


@pytest.mark.parametrize(
    ("declared", "cells", "message"),
    [
        ("REAL", ["0,5", "0.5"], 'line 3.*does not fit decimal = ","'),
        ("DATE", ["13/01/2024", "01/13/2024"], 'line 3.*does not fit date_order = "dmy"'),
        ("DATE", ["2023-02-29"], "not a date"),
        ("DATE", ["45293"], "not a date"),
        ("REAL", ["15%"], "not a number"),
        ("REAL", ["$10", "10", "¥10"], r'line 4.*"¥10" is not in \$'),
        ("REAL", ["12€50"], "not a number"),
        ("DATETIME", ["5 Jan 2024 10:00-11:00"], "not a date"),
        ("INTEGER", ["n"], "Write 1 or 0, or declare the column as BOOLEAN"),
        ("INTEGER", ["1", "n", "0"], "line 3.*not a number"),
        ("INTEGER", ["5", "no"], "line 3.*not a number"),
        ("INTEGER", ["$12"], "not a number"),
        ("INTEGER", ["1.5"], "not a whole number"),
        ("INTEGER", ["9223372036854775808"], "too large"),
        ("REAL", ["1e999"], "too large"),
        ("BOOLEAN", ["maybe"], "not true or false"),
    ],
)
def test_a_cell_that_does_not_fit_is_refused(column, declared, cells, message):
    with pytest.raises(InputError, match=message):
        column(declared, *cells)


def test_a_text_column_named_as_a_date_may_hold_words_too(column):
    assert column("TEXT", "never", "5 Jan 2024", name="due_on") == ["never", "2024-01-05"]


@pytest.mark.parametrize("cell", ["01/02/24", "45376"])
def test_a_text_column_named_as_a_date_refuses_one_that_a_spreadsheet_shortened(column, cell):
    with pytest.raises(InputError, match="Write it as YYYY-MM-DD"):
        column("TEXT", cell, name="due_on")


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        *(("a", cell) for cell in ["2024.1.3", "2024.01.03", "1.2.2024", "2024-1-3", "20-11-12", "12/03/4471"]),
        ("depends_on", "2024.1.3"),
    ],
)
def test_text_that_may_or_may_not_be_a_date_stays_as_written_with_a_warning(column, capsys, name, cell):
    assert column("TEXT", cell, name=name, verbatim=(name,)) == [cell]
    assert capsys.readouterr().err == ""
    assert column("TEXT", cell, name=name) == [cell]
    assert f'line 2, column "{name}": "{cell}" is not read as a date.' in capsys.readouterr().err


@pytest.mark.parametrize("name", ["a", "due_on"])
@pytest.mark.parametrize("cell", ["20-45-77", "Wedding 5 June 2024", "2024-01-05", "2024-01-05T10:00:00Z", "007"])
def test_other_text_stays_as_written_with_no_warning(column, capsys, name, cell):
    assert column("TEXT", cell, name=name) == [cell]
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("text", ["2024.1.3", "25/03/2024", "01/02/24", "5 Jan 2024", " a\xa0", "NULL"])
def test_json_text_is_never_changed(read, capsys, text):
    rows = [{"due_on": text}]
    assert read(json.dumps(rows), {"due_on": "TEXT"}, name="t.json") == rows
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("declared", "cells", "values", "change"),
    [
        ("TEXT", ["25.03.2024", "26.03.2024"], ["2024-03-25", "2024-03-26"], 'is stored as "2024-03-25"'),
        ("TEXT", ["a ", " b"], ["a", "b"], '"a " is stored as "a"'),
        ("TEXT", ["'90"], ["90"], 'is stored as "90"'),
        ("INTEGER", ["y", "n"], [1, 0], '"y" is stored as 1'),
        ("INTEGER", ["TRUE", "5"], [1, 5], '"TRUE" is stored as 1'),
        ("INTEGER", ["1.000"], [1], "is read as 1, but could be 1000"),
        ("REAL", ["€1.234"], [1.234], "is read as 1.234, but could be 1234"),
        ("REAL", ["1e-999"], [0], "is rounded to 0.0"),
        ("", ["1.10"], [1.1], "is stored as 1.1"),
        ("", ["Null"], [None], "is stored as null"),
    ],
)
def test_a_change_to_a_cell_gets_one_warning_for_its_column(read, capsys, declared, cells, values, change):
    rows = read("\n".join(["a", *cells]), {"a": declared})
    assert [row["a"] for row in rows] == values
    [warning] = capsys.readouterr().err.splitlines()
    assert 't.csv, line 2, column "a"' in warning
    assert change in warning


@pytest.mark.parametrize(
    ("name", "text", "warning"),
    [
        ("t.csv", "zip\n1\nzip", "line 3 repeats the header"),
        ("t.csv", "zip,total\n1,2\nzip,total,gift\n3,4,1", "line 1 looks like a header"),
        ("t.json", '[{"zip": 1.10}]', "1.1 is a JSON number"),
        ("t.json", '[{"total": true}]', "true is stored as 1"),
    ],
)
def test_what_may_have_been_lost_is_warned_of(read, capsys, name, text, warning):
    assert len(read(text, name=name)) == 1
    assert warning in capsys.readouterr().err


def test_a_json_number_that_may_have_lost_digits_is_no_integer(read):
    with pytest.raises(InputError, match="may have lost digits"):
        read('[{"a": 9007199254740993.0}]', {"a": "INTEGER"}, name="t.json")


@pytest.mark.parametrize(
    ("declared", "cell", "change"),
    [
        ("STRING", "007", '"007" as 7'),
        ("REAL", "9007199254740993", "9007199254740993 as 9007199254740992"),
        ("INTEGER AS (id + 1)", "5", "5 as 2"),
    ],
)
def test_a_value_that_sqlite_changes_is_warned_of(tmp_path, capsys, declared, cell, change):
    (tmp_path / "seed").mkdir()
    (tmp_path / "seed" / "t.csv").write_text(f"id,a\n1,{cell}\n2,{cell}\n")
    backend_of(tmp_path, f"create table t (id INTEGER PRIMARY KEY, a {declared});")
    [warning] = capsys.readouterr().err.splitlines()
    assert f't.csv, record 1, column "a": SQLite stores {change}' in warning


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.csv", "zip,totl\n1,2", 'line 1: the table has no column "totl". Did you mean "total"'),
        ("t.csv", "zip,total,Total\n1,2,3", '"total" is given twice'),
        ("t.csv", 'zip,total\n"a\nb",1\n1,2,5', "line 4: the row has 3 cells"),
        ("t.csv", "zip,total\n1", "line 2: the row has 1 cells"),
        ("t.csv", "zip,,total\n1,2,3", "no heading"),
        ("t.csv", 'zip,total\n"1,2\n3,4', "line 2: a quoted cell is not closed"),
        ("t.csv", "zip,total\n1,2\nTotal,2", "line 3: this looks like a row of totals"),
        ("t.csv", "1,2\n3,4", "Add a header"),
        ("t.csv", "\n", "is empty"),
        ("t.json", '{"zip": "1"}', "list of rows"),
        ("t.json", '[{"total": [1]}]', 'row 1, column "total"'),
        ("t.json", '[{"gift": 2}]', "does not fit a column of type boolean"),
        ("t.json", '[{"zip": "\\ud800"}]', "surrogate"),
        ("t.jsonl", '{"zip": "1"}\n{"zip": }', "line 2, column 9: not valid JSON"),
        ("t.xlsx", "", "not a seed file"),
    ],
)
def test_a_file_that_is_no_table_is_refused(read, name, text, message):
    with pytest.raises(InputError, match=message):
        read(text, name=name)


def test_json_values_are_ready_to_bind(read):
    text = '[{"zip": 501, "full_name": {"a": ["é"]}, "total": null, "gift": true, "placed": ""}]'
    assert read(text, name="t.json") == [
        {"zip": "501", "full_name": '{"a":["é"]}', "total": None, "gift": 1, "placed": ""}
    ]
