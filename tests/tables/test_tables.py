"""File formats, number and date formats, and column type inference."""

import gzip
import re
import tracemalloc
from datetime import date, datetime, timedelta
from unittest import mock

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shaderlearn.io.tables import records
from shaderlearn.tables import prepare, schema
from tests.support.helpers import get_fuzz_example_count

RNG = np.random.default_rng(0)
HEADER = ["kind", "Town", "length", "mass"]
ROWS = [
    [
        ["cat", "dog"][index % 2],
        ["Île", "Oslo", "Rome"][index % 3],
        f"{RNG.normal(0, 900):.1f}",
        f"{index}500",
    ]
    for index in range(1, 31)
]


def format_rows(rows, separator=","):
    return "".join(separator.join(row) + "\n" for row in rows)


CLEAN = format_rows([HEADER, *ROWS])


def map_column(column, format_cell, separator=","):
    rows = [[*row[:column], format_cell(row[column]), *row[column + 1 :]] for row in ROWS]
    return format_rows([HEADER, *rows], separator)


def replace_cell(cell, column=2, separator=","):
    """Returns the clean table with `cell` substituted in line 5."""
    return map_column(
        column, lambda old_cell: cell if old_cell == ROWS[3][column] else old_cell, separator
    )


@pytest.fixture(scope="module")
def prepare_text(tmp_path_factory):
    directory = tmp_path_factory.mktemp("tables")

    def prepare_text(text, target="kind", file="data.csv", **options):
        path = directory / file
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return prepare(path, target, **options)

    return prepare_text


def get_all_inputs(table):
    return np.vstack([table.X, table.held_out[0]]) if table.held_out else table.X


def prepare_column(prepare_text, cells, name="x", separator="\t", **options):
    rows = [[str(index % 2), str(index * index), cell] for index, cell in enumerate(cells)]
    return prepare_text(format_rows([["kind", "other", name], *rows], separator), **options)


VARIANTS = {
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": "".join(f"  {'   '.join(row)} \n" for row in [HEADER, *ROWS]),
    "spaces and quotes": format_rows(
        [[f'"{cell}"' for cell in row] for row in [HEADER, *ROWS]], " "
    ),
    "a blank name": CLEAN.replace("length", ""),
    "R's short header": format_rows(
        [HEADER, *([f'"{index + 1}"', *row] for index, row in enumerate(ROWS))]
    ),
    "a long cell": format_rows(
        [[*HEADER, "x"], *([*row, "ab " * 50_000 + row[3]] for row in ROWS)]
    ),
    "a title that is the target's name": "Kind\n" + CLEAN,
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "title": "Pets, counted\n\n" + CLEAN,
    "padded title": "Pets,,,\nBy,Kim,,\n,,,\n" + CLEAN,
    "title and decimal commas": "Pets, 2024\n" + CLEAN.replace(",", ";").replace(".", ","),
    "Excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": "\n" + CLEAN.replace("\ndog", "\n\n,,,\n  \ndog") + "\n\n",
    "spaces": CLEAN.replace(",", " , "),
    "quotes and spaces": format_rows([[f' "{cell}" ' for cell in row] for row in [HEADER, *ROWS]]),
    "names in another case": CLEAN.replace("kind,Town", "KIND,town"),
    "a label in another case": CLEAN.replace("dog", "DOG ", 2).replace("Oslo", "oslo.", 1),
    "decomposed accents": CLEAN.replace("Î", "I\u0302", 3),
    "separators at the ends": CLEAN.replace("\n", ",\n"),
    "separators after the rows": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "thousands commas": map_column(3, lambda cell: f'"{int(cell):,}"'),
    "thousands points": map_column(3, lambda cell: f"{int(cell):_}", ";")
    .replace(".", ",")
    .replace("_", "."),
    "thousands spaces": map_column(2, lambda cell: f"{float(cell):,}".replace(",", "\xa0")),
    "accountants' negatives": map_column(2, lambda cell: re.sub(r"-(.*)", r"(\1)", cell)),
    "minus signs": CLEAN.replace("-", "\u2212"),
    "exponents": map_column(3, lambda cell: f"{int(cell):E}"),
    "a unit throughout": map_column(3, lambda cell: cell + " kg"),
    "a currency throughout": map_column(3, lambda cell: "$" + cell),
    "one decimal comma": replace_cell('"' + ROWS[3][2].replace(".", ",") + '"'),
    "an index": format_rows(
        [["", *HEADER], *([str(index), *row] for index, row in enumerate(ROWS))]
    ),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_format_variant_gives_the_clean_result(prepare_text, variant):
    clean, table = prepare_text(CLEAN), prepare_text(VARIANTS[variant])
    np.testing.assert_array_equal(get_all_inputs(table), get_all_inputs(clean))
    np.testing.assert_array_equal(table.y, clean.y)
    assert table.class_names == ["cat", "dog"]


def assert_clean(prepare_text, table):
    np.testing.assert_array_equal(get_all_inputs(table), get_all_inputs(prepare_text(CLEAN)))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "UTF-8-SIG"])
def test_another_encoding_is_read_when_it_is_named(prepare_text, encoding):
    table = prepare_text(CLEAN.encode(encoding), encoding=encoding)
    assert "Town = Île" in table.input_names
    with pytest.raises(ValueError, match="'klingon' is not a known"):
        prepare_text(CLEAN, encoding="klingon")


def test_a_gzipped_file(prepare_text):
    compressed = gzip.compress(CLEAN.encode())
    assert_clean(prepare_text, prepare_text(compressed, file="data.CSV.GZ"))
    for damaged in compressed[:-20], CLEAN, compressed[:30] + bytes(30) + compressed[60:]:
        with pytest.raises(ValueError, match=r"data\.csv\.gz"):
            prepare_text(damaged, file="data.csv.gz")
    with (
        mock.patch.object(records, "MAX_BYTES", 600),
        pytest.raises(ValueError, match="decompresses"),
    ):
        prepare_text(compressed, file="data.csv.gz")


def save_workbook(tmp_path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(tmp_path / "book.xlsx")
    return tmp_path / "book.xlsx"


def test_a_workbook_gives_the_sheet_that_has_the_target(prepare_text, tmp_path):
    rows = [["Pets"], [], HEADER, *([a, b, float(c), int(d)] for a, b, c, d in ROWS)]
    assert_clean(
        prepare_text, prepare(save_workbook(tmp_path, notes=[["By Kim"]], pets=rows), "kind")
    )
    path = save_workbook(tmp_path, first=rows[:9], second=rows)
    assert_clean(prepare_text, prepare(path, "kind", sheet="second"))
    for sheet in None, "third":
        with pytest.raises(ValueError, match="'first', 'second': give --sheet"):
            prepare(path, "kind", sheet=sheet)
    with pytest.raises(ValueError, match="not a workbook"):
        prepare_text(CLEAN, file="data.xlsx")


def test_workbook_numbers_and_dates_are_unambiguous(tmp_path):
    rows = [["ab"[index % 2], index + 0.125, date(2024, index + 1, 2)] for index in range(3)]
    table = prepare(save_workbook(tmp_path, one=[["kind", "x", "day"], *rows]), "kind", decimal=",")
    assert sorted(table.X[:, :2].tolist()) == [[0.125, 19724], [1.125, 19755], [2.125, 19784]]


@pytest.mark.parametrize("target", ["1", "dog", "5", "4500", None])
def test_a_row_of_values_is_never_taken_for_the_header(prepare_text, target):
    rows = [[*row, str(index % 7)] for index, row in enumerate(ROWS)]
    for first in rows[0], ["cat", "Lima", "?", "-", "3"]:
        with pytest.raises(ValueError, match="--no-header"):
            prepare_text(format_rows([first, *rows[1:]]), target)
    with pytest.raises(ValueError, match="--no-header"):
        prepare_text(format_rows(row[:2] for row in ROWS), target)


def test_the_header_option_overrides_detection(prepare_text):
    table = prepare_text(format_rows(ROWS), "1", header=False)
    assert_clean(prepare_text, table)
    assert table.columns == ["1", "2", "3", "4"]
    assert_clean(prepare_text, prepare_text(CLEAN.replace("length,mass", "2019,2020")))
    assert_clean(prepare_text, prepare_text(format_rows([["0", "1", "2", "3"], *ROWS]), "0"))
    assert_clean(
        prepare_text,
        prepare_text(format_rows([["7", "0.5", "450", "500"], *ROWS]), "7", header=True),
    )


def test_names_that_differ_in_case_are_two_columns(prepare_text):
    table = prepare_text(CLEAN.replace("length,mass", "X,x"), ignore=["X"])
    assert table.input_names[-1] == "x"


def prepare_labels(prepare_text, counts, **options):
    labels = [label for label, count in counts.items() for _ in range(count)]
    rows = [[label, str(index * index), label] for index, label in enumerate(labels)]
    return prepare_text(format_rows([["kind", "x", "copy"], *rows]), **options)


@pytest.mark.parametrize(
    "counts",
    [
        {"AA": 9, "Aa": 9, "aa": 9},
        {"AA": 90, "Aa": 9, "aa": 3},
        {"AABB": 90, "AaBb": 9, "aabb": 3},
        {"Polish": 9, "polish": 9, "wax": 9},
        {"AS": 9, "EU": 9, "NA": 9},
        {"APAC": 9, "EMEA": 9, "NA": 9},
        {"Cl": 9, "K": 9, "Na": 9},
        {"007": 9, "7": 9, "bond": 20},
    ],
    ids=" ".join,
)
def test_labels_that_differ_stay_apart(prepare_text, counts):
    table = prepare_labels(prepare_text, counts)
    assert table.class_names == list(counts)
    assert table.input_names[1:] == [f"copy = {label}" for label in counts]
    np.testing.assert_array_equal(table.X[:, 1:], np.eye(3)[table.y])
    assert len(get_all_inputs(table)) == sum(counts.values())


def test_a_label_merge_is_reported_and_can_be_overridden(prepare_text):
    counts = {"YES": 20, "yes": 3, "NO": 20, "no.": 3, "NA": 3}
    table = prepare_labels(prepare_text, counts)
    assert table.class_names == ["NO", "YES"]
    for line in table.notes[0], table.notes[-1]:
        assert "read 'yes' as 'YES'; 'no.' as 'NO' (--spellings keep" in line
        assert "read 'NA' as missing" in line
    assert set(prepare_labels(prepare_text, counts, spellings="keep").class_names) == set(counts)
    balanced_counts = {"Yes": 9, "yes": 8, "No": 9, "no": 8}
    assert "kept apart (--spellings merge" in prepare_labels(prepare_text, balanced_counts).notes[0]
    assert prepare_labels(prepare_text, balanced_counts, spellings="merge").class_names == [
        "No",
        "Yes",
    ]


DATE_FORMATS = [
    *("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.000Z", "%Y-%m-%dT%H:%M+05:30", "%Y/%m/%d %H:%M"),
    *("%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d-%b-%y %H:%M", "%B %d, %Y %H:%M"),
    *("%a %b %d %H:%M:%S UTC %Y", "%m/%d/%y %H:%M", "%H:%M %d/%m/%Y"),
]


@settings(max_examples=get_fuzz_example_count(60))
@given(
    st.lists(st.integers(0, 28_000_000), min_size=2, max_size=8, unique=True),
    st.sampled_from(DATE_FORMATS),
)
def test_dates_in_any_format_are_correct_or_reported_as_ambiguous(
    prepare_text, minutes, date_format
):
    timestamps = [datetime(1970, 1, 1) + timedelta(minutes=offset) for offset in sorted(minutes)]
    cells = [timestamp.strftime(date_format) for timestamp in timestamps]
    table = prepare_column(prepare_text, cells)
    if "left out" in table.notes[-1]:
        assert re.search("--date-order|--first-year", table.notes[-1])
        assert table.input_names == ["other"]
        order = "mdy" if date_format[:2] == "%m" else "dmy"
        table = prepare_column(prepare_text, cells, date_order=order, first_year=1950)
    x = table.X[table.X[:, 0].argsort()]
    np.testing.assert_allclose(x[:, 1], np.sort(minutes) / 1440, rtol=1e-6)
    for row, timestamp in zip(x, timestamps, strict=True):
        parts = {
            f"x = month {timestamp.month}",
            f"x = {timestamp:%A}",
            f"x = hour {timestamp.hour}",
        }
        active_inputs = {
            name for name, value in zip(table.input_names[2:], row[2:], strict=True) if value
        }
        assert active_inputs == parts.intersection(table.input_names)


def test_a_date_gives_the_parts_that_vary(prepare_text):
    def describe_dates(*cells, **options):
        return prepare_column(prepare_text, cells, **options).notes[-1].partition(": ")[2]

    assert describe_dates("9:05", "17:30", "").startswith(
        "dates or times from 09:05 to 17:30, as trend, hour,"
    )
    assert describe_dates("2023-01-01 08:00", "2023-02-02 09:00").endswith(
        "trend, month, weekday, hour"
    )
    assert "from 1999-11-01 to 2000-01-01" in describe_dates("1999-11", "Jan 2000")
    assert "left out (the dates fit more than one order" in describe_dates(
        "01/02/2024", "01/03/2024"
    )
    assert "--date-order dmy or ymd" in describe_dates("24-01-15", "24-01-16")
    assert "2024-02-01 to 2024-03-01" in describe_dates(
        "01/02/2024", "01/03/2024", date_order="dmy"
    )
    assert "2024-01-02 to 2024-01-13" in describe_dates("01/02/2024", "01/13/2024")
    with pytest.raises(ValueError, match="'01/13/2024' is not a date or time in the order dmy"):
        describe_dates("13/01/2024", "14/01/2024", "01/13/2024")


@pytest.mark.parametrize("date_format", ["%d/%m/%y", "%d-%b-%y", "%b %d %y %H:%M"])
@pytest.mark.parametrize("years", [(1940, 1975, 2002), (1950, 1960), (1925, 1970, 1999)])
def test_an_ambiguous_century_needs_first_year(prepare_text, date_format, years):
    cells = [date(year, 1, 25).strftime(date_format) for year in years]
    table = prepare_column(prepare_text, cells, date_order="dmy")
    assert "left out (the two-digit years fit more than one century" in table.notes[-1]
    table = prepare_column(prepare_text, cells, date_order="dmy", first_year=1920)
    assert sorted(table.X[:, 1]) == [(date(year, 1, 25) - date(1970, 1, 1)).days for year in years]


def test_an_assumed_century_is_reported(prepare_text):
    cells = ["25/01/20", "25/01/26"]
    note = prepare_column(prepare_text, cells, date_order="dmy").notes[-1]
    assert "two-digit years read as 2020 to 2026 (--first-year" in note
    note = prepare_column(prepare_text, cells, date_order="dmy", first_year=1900).notes[-1]
    assert "1920-01-25 to 1926-01-25" in note
    assert "two-digit" not in note


def test_a_two_digit_year_in_the_future_needs_first_year(prepare_text):
    cells = ["25/01/20", f"25/01/{(date.today().year + 1) % 100}"]
    table = prepare_column(prepare_text, cells, date_order="dmy")
    assert "left out (the two-digit years fit more than one century" in table.notes[-1]


@pytest.mark.parametrize(
    ("date_order", "expected"),
    [
        ("ymd", "2021-01-05 to 2021-02-06"),
        ("dmy", "2005-01-21 to 2006-02-21"),
        ("mdy", "2005-01-21 to 2006-02-21"),
        (None, "give --date-order dmy or ymd"),
    ],
)
def test_date_order_applies_to_named_months(prepare_text, date_order, expected):
    cells = ["21-Jan-05", "21 February 06"]
    assert expected in prepare_column(prepare_text, cells, date_order=date_order).notes[-1]


def test_durations_in_text_are_hours(prepare_text):
    cells = ["5:00:00", "26:30:00", "-0:15", "2 days 01:00:00", "-1 day, 23:00:00", "1:07:30"]
    assert sorted(prepare_column(prepare_text, cells).X[:, 1]) == [-1, -0.25, 1.125, 5, 26.5, 49]


@pytest.mark.parametrize("separator", "\t|,;")
def test_a_point_before_three_digits_is_ambiguous(prepare_text, separator):
    cells = ["964", "1.046", "4.999"]
    with pytest.raises(ValueError, match=r"row 3, column 'x': '1.046'.*--decimal"):
        prepare_column(prepare_text, cells, separator=separator)
    for mark, expected in (",", [964, 1046, 4999]), (".", [1.046, 4.999, 964]):
        table = prepare_column(prepare_text, cells, separator=separator, decimal=mark)
        assert sorted(table.X[:, 1]) == pytest.approx(expected)


def test_three_decimal_places_throughout_are_decimals_only_in_comma_separated_files(prepare_text):
    cells = ["1.046", "4.999"]
    assert sorted(prepare_column(prepare_text, cells, separator=",").X[:, 1]) == pytest.approx(
        [1.046, 4.999]
    )
    with pytest.raises(ValueError, match="--decimal"):
        prepare_column(prepare_text, cells)


def test_the_clean_result(prepare_text):
    table = prepare_text(CLEAN)
    assert table.input_names == ["Town = Oslo", "Town = Rome", "Town = Île", "length", "mass"]
    assert (table.task, table.columns, len(table.X)) == ("classification", HEADER, 24)
    x, y = get_all_inputs(table), np.concatenate([table.y, table.held_out[1]])
    order = x[:, 4].argsort()
    towns = [[row[1] == town for town in ("Oslo", "Rome", "Île")] for row in ROWS]
    np.testing.assert_allclose(x[order], np.hstack([towns, np.array(ROWS)[:, 2:].astype(float)]))
    assert y[order].tolist() == [row[0] == "dog" for row in ROWS]
    assert np.bincount(table.held_out[1]).tolist() == [3, 3]
    assert not np.array_equal(prepare_text(CLEAN, seed=1).X, table.X)


@pytest.mark.parametrize("cell", ["n/a", "", "NA", "?", "-", "#DIV/0!", "NaN", "None"])
def test_a_missing_number_is_filled_from_the_training_rows_and_counted(prepare_text, cell):
    table = prepare_text(replace_cell(cell))
    (filled,) = get_all_inputs(table)[get_all_inputs(table)[:, 4] == 4500, 3]
    assert filled == pytest.approx(np.median(table.X[table.X[:, 4] != 4500, 3]))
    assert "'length': numbers, 1 missing filled with" in "".join(table.notes)


@pytest.mark.parametrize("cell", ["12 kg", "about 3", "1.2.3", "inf", "1e99", "1_0", "<5", "5%"])
def test_an_invalid_cell_among_numbers_is_named(prepare_text, cell):
    with pytest.raises(ValueError, match=f"row 5, column 'length': '{re.escape(cell)}'"):
        prepare_text(replace_cell(cell))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (replace_cell("3,5"), "row 5 has 5 cells, but the table has 4"),
        (CLEAN + "cat,Oslo", "row 32 has 2 cells"),
        (replace_cell('"3'), "row 5: a quote"),
        (CLEAN + "Total,,1,2\n", "row 32 is labelled 'Total'"),
        (CLEAN.replace("mass\n", "mass\n,,mm,g\n"), "row 2, column 'length': 'mm'"),
        (CLEAN.replace("length", "mass"), "different name for each column"),
        (CLEAN.replace("kind", "sort"), "no column 'kind'; it has 'sort', 'Town'"),
        (CLEAN.replace("dog", "cat"), "at least two different values"),
        (
            map_column(3, lambda cell: cell + (" g" if cell < "2" else " kg")),
            "column 'mass'.*in 'kg'",
        ),
        (CLEAN.encode("cp1252"), "not UTF-8 text: .* --encoding"),
        (
            map_column(3, lambda cell: cell + (" mW" if cell < "2" else " MW")),
            "'1500 mW' .* in 'MW'",
        ),
        (map_column(3, lambda cell: "5 mW" if cell < "2" else "5 MW"), "'5 mW' .* in 'MW'"),
        (
            map_column(
                2,
                lambda cell: (
                    "2024-02-30" if cell == ROWS[3][2] else f"2024-01-{len(cell):02} 0{cell[-1]}:00"
                ),
            ),
            "row 5, .* not a date",
        ),
        (format_rows([HEADER]), "at least 2 rows"),
        ("\n\n", "is empty"),
        ("kind,id\na,1\nb,1\n", "no column to predict 'kind' from"),
        ("," * 20_000 + "kind\n", "limit is 20,000"),
    ],
    ids=lambda text: text[-30:],
)
def test_an_invalid_file_is_rejected_with_its_cause(prepare_text, text, message):
    with pytest.raises(ValueError, match=message):
        prepare_text(text)


def test_an_ambiguous_decimal_mark_is_rejected(prepare_text):
    cells = ["1,234", "5,678", "12"]
    with pytest.raises(ValueError, match=r"row 2, column 'x': '1,234'.*--decimal"):
        prepare_column(prepare_text, cells)
    assert prepare_column(prepare_text, cells, decimal=",").X[:, 1].max() == 12
    assert prepare_column(prepare_text, cells, decimal=".").X[:, 1].max() == 5678
    assert prepare_column(prepare_text, [*cells, "0,5"]).X[:, 1].max() == 12
    assert prepare_column(prepare_text, [*cells, "0.5"]).X[:, 1].max() == 5678


@pytest.mark.parametrize("separator", ",;\t")
def test_two_separators_in_one_cell_determine_the_thousands_separator(prepare_text, separator):
    cells = ["3.645.000", "753.056", *(f"{index}.500" for index in range(1, 60))]
    rows = [["ab"[index % 2], f"{index}.25", cell] for index, cell in enumerate(cells)]
    actual = get_all_inputs(prepare_text(format_rows([["kind", "rate", "x"], *rows], separator)))
    assert actual[actual[:, 0].argsort()][:3].tolist() == [
        [0.25, 3645000],
        [1.25, 753056],
        [2.25, 1500],
    ]


def test_one_decimal_comma_does_not_make_thousands_of_the_other_cells(prepare_text):
    cells = [f"{1 + index / 999:.3f}" for index in range(30)] + ["3,5"]
    with pytest.raises(ValueError, match="--decimal"):
        prepare_column(prepare_text, cells)


@pytest.mark.parametrize(
    ("name", "format_cell", "expected"),
    [
        ("x", lambda index: f"u-{index * 7919:x}-z", "identifiers"),
        ("x", lambda index: f"name {index % 900}", "identifiers"),
        ("PassengerId", str, "identifiers"),
        ("customer_id", lambda index: str(index % 900), "identifiers"),
        ("x", lambda index: f"2024-{index % 12 + 1:02}-{index % 28 + 1:02}T10:00:00", "dates"),
        ("x", lambda index: f"{index % 28 + 1}/1/2024", "dates"),
        ("x", lambda index: f"{index % 28 + 1}.01.2024", "dates"),
        ("x", lambda index: f"{index % 28 + 1} Jan 2024", "dates"),
        ("x", lambda index: "7", "no two values differ"),
        ("x", lambda index: "", "no two values differ"),
        ("x", lambda index: ["1st", "2nd", "3rd", "3rd"][index % 4], "3 categories"),
        ("x", lambda index: ["None", "Some", "-"][index % 3], "3 categories"),
        ("x", lambda index: f"town {index % 150}", "150 categories"),
        ("x", lambda index: f"town {index % 50 if index % 4 else index}", "100 categories"),
        ("x", lambda index: f"Market {index % 3}", "3 categories"),
        ("x", lambda index: ["May", "June", "Mon", "Sat 1"][index % 4], "4 categories"),
        ("x", lambda index: ["1-10", "10-20", "20-50"][index % 3], "3 categories"),
        ("x", lambda index: f"1.{index % 4}.{index % 3}", "12 categories"),
        ("x", lambda index: f"{2000 + index % 3}-{2005 + index % 3}", "3 categories"),
        (
            "x",
            lambda index: f"B/7 {index}" if index % 4 == 0 else str(113803 + 71 * index),
            "identifiers",
        ),
        (
            "x",
            lambda index: f"{1000 + index}-{'ABCDEFGH'[index % 8]}QRS{'XYZ'[index % 3]}",
            "identifiers",
        ),
        ("x", lambda index: f"{1000 + index}{'ABCDEFGH'[index % 8]}", "identifiers"),
        (
            "x",
            lambda index: "ABC"[index % 3] if index % 5 == 0 else str(index % 7),
            "10 categories",
        ),
        ("amount paid", lambda index: str(index * 7919 % 100_003), "numbers"),
        ("x", lambda index: ["113803", "B/7 2210", "349909"][index % 3], "3 categories"),
        ("amount paid", lambda index: str(100 + 7 * index), "numbers"),
        ("Obs", lambda index: str(index + 1), "count the rows"),
        ("x", lambda index: f"{9000 - index}.0", "count the rows"),
        ("x", lambda index: str(index * 7919 % 2000), "count the rows"),
        ("x", lambda index: str(5 * index + index % 3), "count the rows"),
        ("region_id", lambda index: str(index % 5), "5 categories"),
        ("x", lambda index: "unknown" if index % 10 else str(index), "numbers, 1,800 missing"),
    ],
)
def test_column_type_inference(prepare_text, name, format_cell, expected):
    assert expected in prepare_column(prepare_text, map(format_cell, range(2000)), name).notes[-1]


def test_years_and_a_single_input_are_not_counters(prepare_text):
    assert prepare_column(prepare_text, map(str, range(1950, 2000))).input_names == ["other", "x"]
    single_input = format_rows(
        [["x", "kind"], *([str(index), "ab"[index > 9]] for index in range(20))]
    )
    assert prepare_text(single_input).input_names == ["x"]


def test_options_override_the_column_type(prepare_text):
    cells = ["1", "2", "3+"] * 5
    with pytest.raises(ValueError, match="--categories"):
        prepare_column(prepare_text, cells)
    assert prepare_column(prepare_text, cells, categories=["X"]).input_names[1:] == [
        "x = 1",
        "x = 2",
        "x = 3+",
    ]
    assert prepare_column(prepare_text, cells, ignore=["x"]).input_names == ["other"]
    assert (
        prepare_column(prepare_text, map(str, range(30)), "id", numbers=["id"]).input_names[1]
        == "id"
    )
    with pytest.raises(ValueError, match="more than one role"):
        prepare_text(CLEAN, ignore=["kind"])


def test_the_task_is_inferred_from_the_target(prepare_text):
    grades = map_column(3, lambda cell: ["1", "2.0", "2", "10"][int(cell) // 1000 % 4])
    assert prepare_text(grades, "mass").class_names == ["1", "2.0", "10"]
    assert prepare_text(grades, "mass", task="regression").task == "regression"
    table = prepare_text(CLEAN, None)
    assert (table.target, table.task) == ("mass", "regression")
    assert (table.y.mean(), table.y.std()) == pytest.approx((0, 1))
    with pytest.raises(ValueError, match="row 2, column 'kind': 'dog' is not a number"):
        prepare_text(CLEAN, task="regression")
    with pytest.raises(ValueError, match="too many for classes"):
        prepare_text(map_column(3, lambda cell: "name " + cell), "mass")
    assert (
        "3 left out because the target is missing"
        in prepare_text(CLEAN.replace("dog", "NA", 3)).notes[1]
    )


def test_numbers_far_from_zero_keep_their_digits(prepare_text):
    table = prepare_column(prepare_text, [str(1_700_000_000 + index) for index in range(20)])
    assert len(set(get_all_inputs(table)[:, 1])) == 20


def test_sizes_over_the_limits_are_rejected(prepare_text):
    with (
        mock.patch.object(records, "MAX_BYTES", 99),
        pytest.raises(ValueError, match="limit is 99"),
    ):
        prepare_text(CLEAN)
    with mock.patch.object(schema, "MAX_VALUE_COUNT", 99), pytest.raises(ValueError, match="of 99"):
        prepare_text(CLEAN)


def test_memory_grows_in_proportion_to_the_file(prepare_text):
    peaks = []
    for rows in 4000, 40_000:
        cells = np.column_stack([np.arange(rows) % 2, RNG.normal(size=(rows, 7)).round(5)])
        text = format_rows([["kind", *"abcdefg"], *cells.astype(str).tolist()]).encode()
        tracemalloc.start()
        assert len(get_all_inputs(prepare_text(text))) == rows
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 5 * len(text)


FRAGMENTS = st.sampled_from([*'\n\r,;\t"\0 .-+%$(e9é', "1e400", "n/a", "1,234", "\ufeff", "٣", "²"])


@settings(max_examples=get_fuzz_example_count(300))
@given(
    st.lists(st.tuples(st.integers(0, len(CLEAN)), st.integers(0, 9), FRAGMENTS), max_size=6),
    st.sampled_from(HEADER),
)
def test_any_damage_gives_finite_data_or_a_one_line_error(prepare_text, edits, target):
    text = CLEAN
    for offset, length, fragment in edits:
        text = text[:offset] + fragment + text[offset + length :]
    try:
        table = prepare_text(text, target)
    except ValueError as error:
        message = str(error)
    else:
        assert np.isfinite(get_all_inputs(table)).all()
        assert np.isfinite(table.y).all()
        assert not any(name.startswith(("length =", "mass =")) for name in table.input_names)
        return
    assert "data.csv" in message
    assert "\n" not in message


@settings(max_examples=get_fuzz_example_count(100))
@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=2, max_size=8, unique=True),
    st.sampled_from([".", ",", ".,", ",.", ", ", ".'"]),
    st.integers(0, 4),
)
def test_numbers_in_any_format_are_correct_or_rejected(
    prepare_text, integers, marks, decimal_places
):
    values = np.array(integers) / 10**decimal_places
    style = str.maketrans({".": marks[0], ",": marks[1:]})
    cells = [f"{value:,.{decimal_places}f}".translate(style) for value in values]
    try:
        table = prepare_column(prepare_text, cells, separator=";")
    except ValueError:
        table = prepare_column(prepare_text, cells, separator=";", decimal=marks[0])
    np.testing.assert_allclose(np.sort(table.X[:, 1]), np.sort(values), rtol=1e-6)
