"""Merged cells, formulas and durations in workbooks."""

import zipfile
from datetime import time, timedelta

import numpy as np
import openpyxl
import pytest

from shaderlearn.io.tables.reading import FileOptions, read_table
from shaderlearn.tables import prepare

ROWS = [[index * index, 1.5 * index + 0.25] for index in range(9)]


@pytest.fixture
def save_workbook(tmp_path):
    def save_workbook(rows, merged_ranges=(), number_format=None):
        workbook = openpyxl.Workbook()
        workbook.active.append(["Another sheet"])
        sheet = workbook.create_sheet("data")
        for row in rows:
            sheet.append(row)
        for merged_range in merged_ranges:
            sheet.merge_cells(merged_range)
        for cell in sheet["A"] if number_format else ():
            cell.number_format = number_format
        workbook.save(tmp_path / "data.xlsx")
        return tmp_path / "data.xlsx"

    return save_workbook


def save_ods(path, rows_xml):
    namespace = "urn:oasis:names:tc:opendocument:xmlns"
    prefixes = " ".join(
        f'xmlns:{name}="{namespace}:{name}:1.0"' for name in ("office", "table", "text")
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {prefixes}><office:body><office:spreadsheet>"
            '<table:table table:name="data"><table:table-row table:number-rows-repeated="2">'
            "<table:table-cell/></table:table-row>"
            + "".join(f"<table:table-row>{row}</table:table-row>" for row in rows_xml)
            + "</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    return path


def format_ods_cell(text, attributes=""):
    return (
        f'<table:table-cell office:value-type="string" {attributes}>'
        f"<text:p>{text}</text:p></table:table-cell>"
    )


def read_texts(path, name):
    cells = read_table(path, FileOptions(), ["y"]).read_column(name)
    return [cells.texts[code] for code in cells.codes]


def test_a_merged_value_fills_its_range(save_workbook):
    regions = ["north", None, None, None, "south", None, None, None, None]
    rows = [[region, *row] for region, row in zip(regions, ROWS, strict=True)]
    path = save_workbook(
        [["Title"], ["region", "x", "y"], *rows, ["Footnote"]],
        ["A1:C1", "A3:A6", "A7:A11", "A12:C12"],
    )
    assert read_texts(path, "region") == ["north"] * 4 + ["south"] * 5
    assert prepare(path, "y").notes[2:4] == [
        "Skipped rows: 1 above the header (row 1); 1 holding only a note (row 12)",
        "  'region': 2 categories",
    ]


def test_merged_cells_and_formulas_in_ods(tmp_path):
    rows = [
        "".join(map(format_ods_cell, ["y", "region", "twice"])),
        format_ods_cell(1) + format_ods_cell("north", 'table:number-rows-spanned="2"'),
        format_ods_cell(2) + '<table:covered-table-cell/><table:table-cell table:formula="of:=4"/>',
        format_ods_cell(7) + format_ods_cell("south"),
    ]
    path = save_ods(tmp_path / "data.ods", rows)
    assert read_texts(path, "region") == ["north", "north", "south"]
    with pytest.raises(ValueError, match="row 5, column 'twice': the formula has no cached value"):
        read_texts(path, "twice")


@pytest.mark.parametrize(
    ("header", "merged_ranges"),
    [
        ([["Sales", None, "y"], ["units", "weight", None]], ["A1:B1", "C1:C2"]),
        ([["Sales", None, "Result"], ["units", "weight", "y"]], ["A1:B1"]),
        ([["Sales", None, None], ["units", "weight", "y"]], ["A1:B1"]),
    ],
)
def test_a_two_row_header_is_read_from_its_lower_row(save_workbook, header, merged_ranges):
    rows = [[index % 4, *row] for index, row in enumerate(ROWS)]
    table = prepare(save_workbook(header + rows, merged_ranges), "y")
    assert (table.input_names, len(table.X)) == (["units", "weight"], 9)


def test_a_formula_without_a_cached_value_is_named_as_the_cause(save_workbook):
    path = save_workbook([["x", "y", "z"], *([*row, "=A2*2"] for row in ROWS)])
    for target in "y", "z":
        with pytest.raises(ValueError, match="row 2, column 'z': the formula has no cached value"):
            prepare(path, target)
    assert prepare(path, "y", ignore=["z"]).input_names == ["x"]


@pytest.mark.parametrize("value", ["0", "7"])
def test_cached_values_are_used_unless_they_are_placeholders(save_workbook, tmp_path, value):
    source = save_workbook([["x", "y"], *ROWS, ["=3+4", 1]])
    path = tmp_path / "cached.xlsx"
    with zipfile.ZipFile(source) as original, zipfile.ZipFile(path, "w") as copy:
        for name in original.namelist():
            text = original.read(name).decode()
            for empty_value in "<v />", "<v/>", "<v></v>":
                text = text.replace(empty_value, f"<v>{value}</v>")
            copy.writestr(name, text)
    if value == "0":
        with pytest.raises(ValueError, match="row 11, column 'x': the formula"):
            read_texts(path, "x")
    else:
        assert read_texts(path, "x")[-1] == "7"


@pytest.mark.parametrize("number_format", ["[h]:mm:ss", "h:mm"])
@pytest.mark.parametrize("target", ["x", "y"])
def test_durations_are_numbers_of_hours(save_workbook, number_format, target):
    hours = [1.125, 5, 24, 26, 100.5]
    rows = [[timedelta(hours=value), value] for value in hours]
    table = prepare(save_workbook([["x", "y"], *rows], number_format=number_format), target)
    assert "x (h)" in [*table.input_names, *table.schema.target.names]
    np.testing.assert_allclose(np.sort(table.X[:, 0]), hours)
    np.testing.assert_allclose(np.sort(table.y) * table.target_std + table.target_mean, hours)


def test_times_of_day_stay_times(save_workbook):
    table = prepare(save_workbook([["x", "y"], [time(5), 1.5], [time(17), 2.5]]), "y")
    assert "dates or times from 05:00 to 17:00" in table.notes[-1]
