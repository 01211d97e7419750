"""Every row of a file is used, or is reported with the reason for skipping it."""

import re
from collections import Counter

import numpy as np
import openpyxl
import pytest

import shaderlearn as sl
from shaderlearn import tables
from shaderlearn.io.tables import totals
from shaderlearn.io.tables.reading import FileOptions, read_table

HEADER = ["region", "units", "weight", "price"]
REASONS = {
    "title": "above the header",
    "header": "repeating the header",
    "total": "summing other rows",
    "note": "holding only a note",
    "empty": "empty",
}


def generate_rows(count, seed=0):
    rng = np.random.default_rng(seed)
    return [
        [str(rng.choice(["north", "south"])), int(rng.integers(10, 500)), *values.tolist()]
        for values in rng.uniform(1, 90, (count, 2)).round(2)
    ]


def compute_total(rows, label=""):
    return [label, *np.array([row[1:] for row in rows]).sum(axis=0).round(2).tolist()]


def write_rows(path, rows, separator=","):
    if path.suffix == ".xlsx":
        workbook = openpyxl.Workbook()
        for row in rows:
            workbook.active.append(row)
        workbook.save(path)
    else:
        path.write_text("".join(separator.join(map(str, row)) + "\n" for row in rows))
    return path


@pytest.fixture
def prepare_rows(tmp_path):
    def prepare_rows(rows, target="price", **options):
        return tables.prepare(write_rows(tmp_path / "data.csv", rows), target, **options)

    return prepare_rows


def assert_uses_rows(table, rows):
    targets = np.concatenate([table.y, table.held_out[1]]) * table.target_std + table.target_mean
    np.testing.assert_allclose(np.sort(targets), sorted(row[-1] for row in rows))


def parse_skipped_counts(notes):
    line = "".join(note for note in notes if note.startswith("Skipped rows"))
    return {reason: int(count) for count, reason in re.findall(r"(\d+) ([a-z ]+) \(row", line)}


def create_weight_model(table):
    """Returns a model whose prediction is the row's weight."""
    model = sl.Sequential([sl.Dense(1)])
    kernel = np.array([[name == "weight"] for name in table.input_names]) / table.target_std
    model.set_weights([kernel, np.array([-table.target_mean / table.target_std])])
    return table.attach(model)


def generate_layout(rng, is_padded):
    """Returns (row type, row) pairs for one to three concatenated reports."""
    layout, padding = [], [""] * 3 * is_padded
    for section_index in range(rng.integers(1, 4)):
        for line_index in range(rng.integers(3)):
            row_type = "note" if section_index else "title"
            layout.append((row_type, [f"Sales-report-{section_index}-{line_index}", *padding]))
        layout += [("empty", [])] * rng.integers(2) + [("header", HEADER)]
        has_subtotals, section_rows = rng.random() < 0.3, []
        for _ in range(rng.integers(2, 4) if has_subtotals else 1):
            rows = generate_rows(rng.integers(4, 120), rng.integers(1 << 30))
            section_rows += rows
            layout += [("data", row) for row in rows]
            if has_subtotals:
                layout.append(("total", compute_total(rows, rng.choice(["", "Subtotal", "Summe"]))))
        layout += [("data", ["north", 5, 2.5, ""])] * (rng.random() < 0.3)
        section_rows += [["north", 5, 2.5, 0]] * (layout[-1][1][-1] == "")
        if rng.random() < 0.6:
            layout += [("empty", [])] * rng.integers(2)
            layout.append(("total", compute_total(section_rows, rng.choice(["", "Total", "All"]))))
        if rng.random() < 0.6:
            layout += [("empty", [])] * rng.integers(2)
            layout.append(("note", [f"* Provisional figures of part {section_index}", *padding]))
    return layout


@pytest.fixture(scope="module")
def weight_model(tmp_path_factory):
    path = write_rows(tmp_path_factory.mktemp("rows") / "data.csv", [HEADER, *generate_rows(30)])
    return create_weight_model(tables.prepare(path, "price"))


@pytest.mark.parametrize("seed", range(60))
def test_used_rows_plus_reported_rows_equal_the_rows_in_the_file(seed, weight_model, tmp_path):
    rng = np.random.default_rng(seed)
    layout = generate_layout(rng, is_padded=rng.random() < 0.5)
    path = tmp_path / ("data.xlsx" if seed % 6 == 0 else "data.csv")
    write_rows(path, [row for _, row in layout], rng.choice(list(",;\t")))
    data_rows = [row for row_type, row in layout if row_type == "data"]
    expected_counts = Counter(REASONS[row_type] for row_type, _ in layout if row_type != "data")
    expected_counts -= Counter([REASONS["header"]])

    table = tables.prepare(path, "price")
    assert_uses_rows(table, [row for row in data_rows if row[-1] != ""])
    assert parse_skipped_counts(table.notes) == expected_counts
    row_count = sum(map(int, re.findall(r"\d+", table.notes[1])))
    assert 1 + row_count + sum(parse_skipped_counts(table.notes).values()) == len(layout)

    text, notes = tables.predict_csv(weight_model, path)
    predictions = list(map(float, text.split()[1:]))
    assert predictions == pytest.approx([row[2] for row in data_rows], rel=1e-5)
    assert 1 + len(predictions) + sum(parse_skipped_counts(notes).values()) == len(layout)


@pytest.mark.parametrize("target", ["price", None])
@pytest.mark.parametrize("second_header", [HEADER, ["\ufeffRegion", "UNITS", "weight ", "price"]])
def test_concatenated_files_give_all_their_rows(prepare_rows, target, second_header):
    first, second = generate_rows(150), generate_rows(30, seed=1)
    table = prepare_rows([HEADER, *first, second_header, *second], target)
    assert_uses_rows(table, first + second)
    assert table.notes[2] == "Skipped rows: 1 repeating the header (row 152)"


ROWS = generate_rows(30)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([*ROWS, HEADER, *ROWS], "row 1 looks like data, but the header is in row 31"),
        ([ROWS[0], HEADER, *ROWS], "row 1 looks like data"),
        ([HEADER[:3], *(row[:3] for row in ROWS), HEADER, *ROWS], "row 2 looks like data"),
        ([HEADER, *ROWS, HEADER[::-1], *ROWS], "row 32 is another header"),
        ([HEADER, *ROWS, [*HEADER[:3], "cost"], *ROWS], "row 32 is another header"),
        ([HEADER, *ROWS, ["north"]], "row 32 has 1 cells"),
        ([HEADER, *ROWS, ["Average", 250, 45, 45]], "row 32 is labelled 'Average'"),
        ([HEADER, *ROWS, ["Total", 1, 2, 3], ["Footnote"]], "row 32 is labelled 'Total'"),
        ([HEADER, ROWS[0], ["Subtotal", 1, 2, 3], *ROWS], "row 3 is labelled 'Subtotal'"),
        ([["region", "Sales", "", "price"], ["", "units", "weight", ""], *ROWS], "header has two"),
        ([["", "A", "B", ""], ["region", "units", "units", "price"], *ROWS], "header has two"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_ambiguous_layout_is_rejected_with_its_cause(prepare_rows, rows, message):
    with pytest.raises(ValueError, match=message):
        prepare_rows(rows)


def test_labels_that_equal_column_names_are_data(tmp_path):
    rows = [["a", "b", "y"], ["u", "v", "y"], ["a", "b", "a"], ["b", "a", "b"]]
    table = read_table(write_rows(tmp_path / "data.csv", rows), FileOptions(), ["y"])
    assert (list(table.columns), len(table), table.skipped_rows) == (rows[0], 3, {})


def test_a_repeated_header_of_numbers_is_rejected(prepare_rows):
    rows = [[0, 1, 2], *(row[1:] for row in ROWS)]
    with pytest.raises(ValueError, match="row 32 equals the header"):
        prepare_rows(rows * 2, "2")


def test_header_row_skips_rows_that_look_like_data(prepare_rows):
    rows = [["Probe", 7, "Gain", 2.5], [], HEADER, *ROWS]
    with pytest.raises(ValueError, match="--header-row 3"):
        prepare_rows(rows)
    table = prepare_rows(rows, header_row=3)
    assert_uses_rows(table, ROWS)
    assert table.notes[2] == "Skipped rows: 1 above the header (row 1); 1 empty (row 2)"
    with pytest.raises(ValueError, match="no header in row 2"):
        prepare_rows(rows, header_row=2)


TOTAL = compute_total(ROWS)


@pytest.mark.parametrize(
    "rows",
    [
        [*ROWS, TOTAL],
        [*ROWS, ["Total", *TOTAL[1:]], ["Source: a survey", "", "", ""]],
        [*ROWS, ["合計", *TOTAL[1:]]],
        [*ROWS, ["", "", "", TOTAL[3]]],
        [*ROWS, ["", TOTAL[1], 45.5, round(TOTAL[3] + 0.02, 2)]],
        [["All", *TOTAL[1:]], *ROWS],
        [compute_total(ROWS[:9], "north"), *ROWS[:9], compute_total(ROWS[9:], "south"), *ROWS[9:]],
        [*ROWS[:20], TOTAL[:0], *ROWS[20:], TOTAL],
        [*ROWS[:20], HEADER, *ROWS[20:], TOTAL],
    ],
    ids=[
        *("unlabelled", "before a footnote", "any label", "one column", "rounded, with a mean"),
        *("on top", "above each group", "after an empty row", "of two files"),
    ],
)
def test_a_row_of_sums_is_skipped_and_reported(prepare_rows, rows):
    table = prepare_rows([HEADER, *rows])
    assert_uses_rows(table, ROWS)
    assert "summing other rows" in table.notes[2]


def test_a_total_is_found_in_any_number_format(tmp_path):
    rows = [[row[0], f"{int(row[1]) * 1001:_}".replace("_", ".")] for row in [*ROWS, TOTAL]]
    path = write_rows(tmp_path / "data.csv", [["region", "price"], *rows], ";")
    table = read_table(path, FileOptions(decimal=","))
    assert table.skipped_rows == {"summing other rows": [32]}


def test_keep_totals_uses_every_row(prepare_rows):
    rows = [*ROWS, TOTAL, ["Total", 1, 2, 3]]
    assert_uses_rows(prepare_rows([HEADER, *rows], keep_totals=True), rows)


@pytest.mark.parametrize("column_count", [1, 2, 5, 40])
def test_random_rows_are_not_taken_for_totals(tmp_path, column_count):
    rng = np.random.default_rng(column_count)
    for row_count in 4, 30, 1000:
        shape = row_count, column_count
        indices = np.arange(row_count)[:, None] * np.ones(column_count)
        for values in (
            rng.integers(0, 2, shape),
            rng.integers(-5, 6, shape),
            rng.poisson(0.2, shape),
            rng.normal(size=shape).round(4),
            rng.lognormal(0, 2, shape).round(2),
            indices * rng.random(column_count),
            2 ** indices[:30],
            0.5 ** indices[:30],
        ):
            rows = [[f"x{index}" for index in range(column_count)], *values.tolist()]
            table = read_table(write_rows(tmp_path / "data.csv", rows), FileOptions())
            assert table.skipped_rows == {}


def test_total_and_average_can_be_categories(prepare_rows):
    rows = [
        [["Partial", "Average", "Total"][index % 3], *row[1:]] for index, row in enumerate(ROWS)
    ]
    assert_uses_rows(prepare_rows([HEADER, *rows]), rows)


def test_the_search_for_subtotals_is_linear_in_the_row_count(tmp_path, monkeypatch):
    find_first_total, window_sizes = totals._SumMatcher._find_first_total, []

    def record_window(self, window, accumulated):
        window_sizes.append(len(window))
        return find_first_total(self, window, accumulated)

    monkeypatch.setattr(totals._SumMatcher, "_find_first_total", record_window)
    path = write_rows(tmp_path / "data.csv", [HEADER, *[*ROWS, TOTAL] * 200])
    assert len(read_table(path, FileOptions())) == 6000
    assert sum(window_sizes) < 5 * 6200


def test_predict_keeps_a_sparse_row_between_data_rows(weight_model, tmp_path):
    rows = [HEADER, ROWS[0], ["east", "", "", ""], ROWS[1], ["", "", "", ""], ["End", "", "", ""]]
    text, notes = tables.predict_csv(weight_model, write_rows(tmp_path / "new.csv", rows))
    assert len(text.split()) == 4
    assert notes[0] == "Skipped rows: 1 empty (row 5); 1 holding only a note (row 6)"
