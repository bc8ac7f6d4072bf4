import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from modelcomp.core.errors import InputError
from modelcomp.io import files
from modelcomp.io.tables import read_table, table_from

X, Y = [0.5, 1.5, 2.25, 4.0], [1200.5, -3.0, 0.125, 7.0]
CLEAN = "x,y\n0.5,1200.5\n1.5,-3\n2.25,0.125\n4,7\n"
BODY = CLEAN.removeprefix("x,y\n")
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "data.csv"

    def read(content, **options):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **options)

    return read


def lists(columns):
    return [values.tolist() for values in columns.values]


SAME = {
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", " | "),
    "spaces": CLEAN.replace(",", "   "),
    "ampersands under a comment": "# " + CLEAN.replace(",", " & "),
    "decimal commas": GERMAN,
    "decimal commas between spaces": GERMAN.replace(";", " "),
    "quoted decimal commas": 'x,y\n"0,5","1200,5"\n"1,5",-3\n"2,25","0,125"\n4,7\n',
    "thousands commas": CLEAN.replace("1200.5", '"1,200.5"'),
    "thousands points": GERMAN.replace("1200", "1.200"),
    "thousands spaces": GERMAN.replace("1200", "1\u202f200"),
    "thousands apostrophes": CLEAN.replace("1200", "1’200"),
    "typographic minus": CLEAN.replace("-", "−"),
    "Fortran exponent": CLEAN.replace("1200.5", "1.2005D+03"),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old line ends": CLEAN.replace("\n", "\r"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "separator hint": "sep=;\n" + GERMAN,
    "title": "Run 5, second day\n\n" + CLEAN,
    "padded title": "Calibration;\n;\n" + GERMAN,
    "details": "Operator,Ann\nSamples,4\nDate,2024-01-01\n\n" + CLEAN,
    "comments": "# a, b\n" * 300 + CLEAN.replace("\n1.5", "\n# checked, twice, over\n1.5"),
    "units": "x,y\nmm,kg\n" + BODY,
    "bracketed units": "x,y\n[furlong],[stone]\n" + BODY,
    "group names": "Input,Output\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n") + ",\n  \n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "case and spaces": " X , Y \n" + BODY,
    "totals": "n,x,y\n" + "".join(f"a,{row}\n" for row in BODY.split()) + "Total,8.25,1204.625\n",
    "footnote": CLEAN + "\nSource: our own notes\n",
    "R row names": '"x" "y"\n"1" 0.5 1200.5\n"2" 1.5 -3\n"3" 2.25 0.125\n"4" 4 7\n',
    "commas in text": "who;x;y\n" + "".join(f"Ray, A, B;{row}\n" for row in GERMAN.split()[1:]),
    "line breaks in cells": 'x,y,"a\nnote"\n' + BODY.replace("\n", ',"two\n""lines"""\n'),
    "aligned with spaces in cells": (
        "x     y       home range\n0.5   1200.5  far north\n1.5   -3      far south\n"
        "2.25  0.125   near east\n4     7       far west\n"
    ),
    "aligned with empty cells": (
        "   x    w       y\n 0.5    1  1200.5\n 1.5           -3\n"
        "2.25    2   0.125\n   4    3       7\n"
    ),
}


@pytest.mark.parametrize("name", SAME)
def test_a_file_as_people_save_it_reads_like_the_clean_one(read, name):
    content = SAME[name]
    assert lists(read(content).take(["x", "y"])) == [X, Y]
    if isinstance(content, str):
        assert lists(read(content.replace("\n", "\r\n")).take(["x", "y"])) == [X, Y]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["µg", "°C", "Größe", "€", "é", "m²", "Å ±", "naïve – ½"])
def test_names_survive_every_encoding_of_excel(read, name, encoding):
    assert read(CLEAN.replace("y", name).encode(encoding)).columns == ["x", name]


def test_another_encoding_is_a_setting(read):
    assert read(CLEAN.replace("y", "вес").encode("cp1251"), encoding="cp1251").columns[1] == "вес"


@pytest.mark.parametrize("separator", [",", "\t", " "])
def test_without_a_header_columns_are_found_by_position(read, separator):
    assert lists(read(BODY.replace(",", separator)).take([1, "2"])) == [X, Y]


def test_names_joined_by_commas_are_a_list_unless_a_column_is_called_so(read):
    table = read('a,b,"b,c",c\n1,2,3,4\n5,6,7,8\n')
    assert table.names("a, B") == table.names(["a", 2]) == table.names("1,2") == ["a", "b"]
    assert table.take(["b,c", "c,a"]).names == ["b,c", "c", "a"]
    with pytest.raises(InputError, match="Unknown column 'd'"):
        table.names("a,d")


def test_decimal_commas_are_not_taken_for_separators(read):
    assert lists(read("0,5;0,25\n1,5;2,75\n").take([1, 2])) == [[0.5, 1.5], [0.25, 2.75]]
    assert lists(read("x\n0,5\n1,5\n").take(["x"])) == [[0.5, 1.5]]


@pytest.mark.parametrize("missing", ["", "NA", "n/a", "-", "?", ".", "#DIV/0!", "#N/A", "None"])
@pytest.mark.parametrize("row", [0, 2])
def test_a_missing_value_drops_its_row_and_says_so(read, missing, row):
    lines = BODY.split()
    lines.insert(row, f"{missing},9")
    columns = read("x,y\n" + "\n".join(lines)).take(["x", "y"])
    assert lists(columns) == [X, Y]
    assert columns.rows.tolist() == [n for n in range(1, 6) if n != row + 1]
    assert columns.lines.tolist() == (columns.rows + 1).tolist()
    dropped = f"1 row dropped for missing values (line {row + 2})"
    assert columns.description == f"data.csv: 4 rows of x, y; {dropped}"


def test_text_is_kept_as_typed(read):
    table = read("id,x,kind\n007,1,None\n1.10,2,mean\n1.1,3,mean\n")
    assert lists(table.take([], ["id", "kind"])) == [
        ["007", "1.10", "1.1"],
        ["None", "mean", "mean"],
    ]


def test_awkward_names_are_kept_as_typed(read):
    names = ["<script>", "$x_1$", "=1+1", "a/b", "50%_&", "${x}"]
    assert read(",".join(names) + "\n1,2,3,4,5,6\n").columns == names


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y"]
)
@pytest.mark.parametrize("clock", ["", " %H:%M", " %I:%M:%S %p"])
def test_dates(read, form, clock):
    dates = pd.date_range("2024-01-02 15:30" if clock else "2024-01-02", periods=4, freq="17D")
    text = pd.DataFrame({"t": dates.strftime(form + clock), "y": Y}).to_csv(index=False)
    assert np.array_equal(read(text).take(["t"]).values[0], dates.to_numpy())


def test_offsets_from_utc_are_applied(read):
    times = read("t,y\n2024-03-31T01:00+01:00,1\n2024-03-31T03:00+02:00,2\n").take(["t"]).values[0]
    assert times[1] - times[0] == np.timedelta64(1, "h")


@pytest.mark.parametrize(
    ("text", "setting", "expected"),
    [
        ("x;y\n1,200;1\n2,500;2\n", {"decimal": "comma"}, [1.2, 2.5]),
        ("x;y\n1.200;1\n950;2\n", {"decimal": "comma"}, [1200, 950]),
        ('x,y\n"1,200",1\n950,2\n', {"decimal": "point"}, [1200, 950]),
        ("x,2020\n1,5\n2,6\n3,7\n", {"header": 1}, [1, 2, 3]),
        ("x,y\n01/02/2024,1\n01/03/2024,2\n", {"date_order": "dmy"}, ["2024-02-01", "2024-03-01"]),
    ],
)
def test_ambiguity_names_the_setting_that_settles_it(read, text, setting, expected):
    with pytest.raises(InputError, match=f"data.{next(iter(setting))}"):
        read(text).take([1])
    values = read(text, **setting).take([1]).values[0]
    assert np.array_equal(values, np.array(expected, values.dtype))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("1200.5", "about 5"), "Line 2, column 'y': 'about 5' is not a number"),
        (CLEAN.replace("-3", "<0.1"), "Line 3, column 'y': '<0.1' is not a number"),
        (CLEAN.replace("-3", "10²"), "Line 3, column 'y': '10²' is not a number"),
        ("Title\n\n" + CLEAN.replace("-3", "-inf"), "Line 5, column 'y': '-inf' is not a finite"),
        (CLEAN + BODY * 100 + '1,"2,5"\n', "Line 406, column 'y': '2,5' is spelt unlike"),
        (CLEAN + BODY * 100 + "1,2,5\n", "Line 406 has more cells"),
        (CLEAN + CLEAN + BODY * 5, "Line 6, column 'x': 'x' is not a number"),
        (CLEAN.replace(".", ","), "decimal commas|more cells"),
        (CLEAN.replace("-3", '"-3'), "quote on line 3"),
        ("x w y\n1 2 3\n4 5\n6 7 8\n9 1 2\n", "Line 3 has too few cells"),
        ("x y site\n1 2 a b\n3 4 c d\n", "3 names"),
        ("x,y\n2024-01-01,1\n2024-02-30,2\n", "Line 3, column 'x': '2024-02-30' is not a date"),
        ("x,why\n1,2\n", "Unknown column 'y'.*x, why"),
        ("x,y,y\n1,2,3\n", r"y \(column 2\), y \(column 3\)"),
        ("x,y\n1,\n2,\n", "Column 'y' has no values"),
        ("x,y\n", "no rows of data"),
        ("", "empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\r", "not (a )?text"),
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(InputError, match=message) as caught:
        read(text).take(["x", "y"])
    assert str(caught.value).count("data.csv") == 1


def test_spreadsheets(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About this book"])
    days = pd.date_range("2024-01-01", periods=4)
    for title, factor in (("First", 1), ("Second", 2)):
        sheet = book.create_sheet(title)
        for row in [
            ["A title"],
            [],
            ["when", "Y\n(kg)"],
            *zip(days, np.array(Y) * factor, strict=True),
        ]:
            sheet.append(list(row))
    book.save(path := tmp_path / "book.xlsx")
    columns = read_table(path).take(["when", "y (kg)"])
    assert np.array_equal(columns.values[0], days.to_numpy())
    assert (columns.values[1].tolist(), columns.lines.tolist()) == (Y, [4, 5, 6, 7])
    assert "sheet 'First'" in columns.description
    assert table_from({"path": path, "sheet": "second"}).take([2]).values[0][0] == 2 * Y[0]
    sheet["XFD1000000"] = 1
    book.save(path)
    with pytest.raises(InputError, match="cells are more than the limit"):
        read_table(path)


@pytest.mark.parametrize("kind", ["bytes", "rows", "columns", "cells"])
def test_limits(read, monkeypatch, kind):
    monkeypatch.setitem(files.LIMITS, kind, 1)
    with pytest.raises(InputError, match=f"{kind} are more than the limit of 1"):
        read(CLEAN)


def test_published_tables_read_as_they_are(reference_data):
    folder = reference_data / "regression"
    for name, columns, rows in [
        ("hogg2010_table1.dat", ["index", "x", "y", "sigm_y", "sigma_x", "corr"], 20),
        ("radiata_pine.dat", ["id", "y", "x", "z"], 42),
        ("nist/Filip.dat", ["y", "x"], 82),
        ("nist/NoInt2.dat", ["y", "x"], 3),
    ]:
        table = read_table(folder / name)
        assert (table.columns, len(table.take(columns).rows)) == (columns, rows)


@settings(max_examples=100)
@given(
    rows=st.lists(st.tuples(*[st.floats(-1e9, 1e9) | st.integers(-9, 9999)] * 3), min_size=1),
    dialect=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", " .", " ,", "|."]),
    title=st.sampled_from(["", "My data\n", "# made by hand; or not, 2 times\n\n"]),
)
def test_any_numbers_come_back_or_the_mark_is_asked_for(read, rows, dialect, title):
    text = io.StringIO()
    frame = pd.DataFrame(rows, columns=["a", "b", "c"])
    frame.to_csv(text, sep=dialect[0], decimal=dialect[1], index=False)
    try:
        values = read(title + text.getvalue()).take(["a", "b", "c"]).values
    except InputError as error:
        assert "data.decimal" in str(error)
    else:
        np.testing.assert_array_equal(np.transpose(values), frame.to_numpy(float))


@settings(max_examples=200)
@given(
    st.lists(
        st.sampled_from(
            [*',;\t \n\n\n\r"#.-/:%x12', "NA", "1e999", "2024-01-02", "1/2/2024", "Total"]
        )
    )
)
def test_any_text_gives_a_table_or_one_clear_line(read, tokens):
    try:
        table = read("".join(tokens))
        columns = table.take(table.columns[:2], table.columns[2:])
    except InputError as error:
        assert "\n" not in str(error)
        assert "cannot be read as" not in str(error)
    else:
        assert all(len(values) == len(columns.rows) > 0 for values in columns.values)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("title", ["", "Höhe\r\n\r\n", '"Pipe\r\n'])
def test_a_large_file_reads_as_a_small_one_does(tmp_path, encoding, title):
    path, rows = tmp_path / "long.csv", [f"{i};{i},25" for i in range(100_000)]
    path.write_bytes(f"{title}x;y\r\n{chr(10).join(rows)}".encode(encoding))
    columns = read_table(path).take(["x", "y"])
    assert (columns.values[1] == np.arange(100_000) + 0.25).all()
    assert columns.lines[0] == title.count("\n") + 2
    for slip, words in (("1;2;3", "ine {} has"), ('1;"2', "quote on line {} ")):
        rows[70_000] = slip
        path.write_bytes(f"{title}x;y\r\n{chr(10).join(rows)}".encode(encoding))
        with pytest.raises(InputError, match=words.format(columns.lines[70_000])):
            read_table(path)
