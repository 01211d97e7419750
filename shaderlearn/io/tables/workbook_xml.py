"""Reads what calamine does not report: formulas without a value, and merged ranges in ODS."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import IO
from xml.etree import ElementTree
from zipfile import ZipFile

#: A zero-based row index and column index.
type CellPosition = tuple[int, int]
#: The first and last cell.
type CellRange = tuple[CellPosition, CellPosition]

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_FORMULA_TAG = re.compile(rb"[<:]f[ >]")


def find_uncached_formulas(path: str, sheet_name: str) -> list[CellPosition]:
    """Of an XLSX file. openpyxl writes no value for a formula, and XlsxWriter writes 0."""
    with ZipFile(path) as archive:
        workbook = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        member_name = _find_sheet_member(archive, workbook, sheet_name)
        with archive.open(member_name) as file:
            if not _has_formula_tag(file):  # Many times faster than parsing.
                return []
            file.seek(0)
            values = dict(_read_formula_values(file))
    requests_calculation = any(
        element.get("fullCalcOnLoad") in ("1", "true") for element in workbook.iterfind("{*}calcPr")
    )
    if requests_calculation and set(values.values()) == {"0"}:
        return list(values)
    return [position for position, value in values.items() if value is None]


def scan_ods_sheet(path: str, sheet_name: str) -> tuple[list[CellRange], list[CellPosition]]:
    """Returns the merged ranges, and the formulas that have no cached value."""
    merged_ranges: list[CellRange] = []
    formulas: list[CellPosition] = []
    row_index, is_selected = 0, False
    with ZipFile(path) as archive, archive.open("content.xml") as file:
        for event, element in ElementTree.iterparse(file, ("start", "end")):
            if (event, element.tag) == ("start", f"{_TABLE}table"):
                is_selected = element.get(f"{_TABLE}name") == sheet_name
            if (event, element.tag) != ("end", f"{_TABLE}table-row"):
                continue
            column_index = 0
            for cell in element if is_selected else ():
                bottom = row_index + _get_ods_count(cell, "rows-spanned") - 1
                right = column_index + _get_ods_count(cell, "columns-spanned") - 1
                if (position := (row_index, column_index)) != (bottom, right):
                    merged_ranges.append((position, (bottom, right)))
                has_value = len(cell) or cell.get(f"{_OFFICE}value-type")
                if cell.get(f"{_TABLE}formula") and not has_value:
                    formulas.append(position)
                column_index += _get_ods_count(cell, "columns-repeated")
            row_index += _get_ods_count(element, "rows-repeated") if is_selected else 0
            element.clear()
    return merged_ranges, formulas


def _get_ods_count(element: ElementTree.Element, name: str) -> int:
    return int(element.get(f"{_TABLE}number-{name}", 1))


def _find_sheet_member(archive: ZipFile, workbook: ElementTree.Element, sheet_name: str) -> str:
    relationships = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {element.attrib["Id"]: element.attrib["Target"] for element in relationships}
    identifiers = {
        sheet.attrib["name"]: value
        for sheet in workbook.iterfind("{*}sheets/{*}sheet")
        for attribute, value in sheet.items()
        if attribute.endswith("}id")
    }
    return str(PurePosixPath("xl", targets[identifiers[sheet_name]])).removeprefix("/")


def _has_formula_tag(file: IO[bytes]) -> bool:
    overlap = b""
    while chunk := file.read(1 << 20):
        if _FORMULA_TAG.search(overlap + chunk):
            return True
        overlap = chunk[-2:]
    return False


def _read_formula_values(file: IO[bytes]) -> Iterator[tuple[CellPosition, str | None]]:
    row_number = 0
    for _, element in ElementTree.iterparse(file):
        if element.tag.rpartition("}")[2] != "row":
            continue
        row_number, column_number = int(element.get("r", row_number + 1)), 0
        for cell in element.iterfind("{*}c"):
            column_number = _parse_column_number(cell.get("r", "")) or column_number + 1
            if cell.find("{*}f") is not None:
                value = cell.findtext("{*}v")
                is_text = cell.get("t") in ("str", "inlineStr")  # It can be the empty string.
                yield (row_number - 1, column_number - 1), value or ("" if is_text else None)
        element.clear()


def _parse_column_number(reference: str) -> int:
    """Returns 28 for `AB7`, and 0 for an empty reference."""
    number = 0
    for letter in reference.rstrip("0123456789").upper():
        number = 26 * number + ord(letter) - ord("A") + 1
    return number
