import json

import pytest

from engine.errors import InputError
from engine.files.seeds import SeedOptions, read_rows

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
        ("TEXT", "01/02/24", "two-digit year", {"verbatim": ("a",)}, "01/02/24"),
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
