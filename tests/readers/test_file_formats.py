"""Archives, encodings, workbooks and layouts that must not be misread silently."""

import bz2
import lzma

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from bnlearn_map.core.errors import InputError
from bnlearn_map.data.options import TableOptions
from bnlearn_map.data.table import encode_table
from bnlearn_map.readers.delimited import DelimitedText
from bnlearn_map.readers.loading import load_frame
from bnlearn_map.readers.reader import read_chunks

ROWS = "".join(f"S{n % 3},{n}.5,{n * 7 % 11}.25\n" for n in range(12))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table"


def read_file(path, content=None, **options):
    """The columns as lists, and the text of all notes."""
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    frame, notes = load_frame(path, TableOptions(**options))
    notes += encode_table(frame, TableOptions(**options)).notes
    columns = {name: [None if pd.isna(x) else x for x in frame[name]] for name in frame}
    return columns, " ".join(note.text + note.brief for note in notes)


def create_workbook(rows):
    excel_file = openpyxl.Workbook()
    for row in rows:
        excel_file.active.append(row)
    return excel_file


@pytest.mark.parametrize("suffix", [".tar", ".tar.gz", ".tar.xz", ".tar.bz2"])
def test_a_tar_archive_of_one_file_is_read(tmp_path, suffix):
    columns = {"a": ["x", "y"], "b": [1, 2]}
    pd.DataFrame(columns).to_csv(path := tmp_path / f"table.csv{suffix}", index=False)
    assert read_file(path)[0] == columns


@pytest.mark.parametrize("module", [lzma, bz2])
def test_every_compressed_stream_is_read_or_the_file_refused(path, module):
    first, second = module.compress(b"a,b\nx,1\n"), module.compress(b"y,2\n")
    assert read_file(path, first + bytes(4) + second)[0]["b"] == [1, 2]
    for damaged in (first + second[:-9], first + b"junk" + second):
        with pytest.raises(InputError, match="Cannot read"):
            read_file(path, damaged)


def test_an_encoding_other_than_utf8_is_named(path):
    columns, notes = read_file(path, "town,n\nZürich,1\nGröße €,2\n".encode("cp1252"))
    assert columns["town"] == ["Zürich", "Größe €"] and "Windows-1252" in notes
    assert "encoding" not in read_file(path, "town,n\nZürich,1\nBern,2\n")[1]


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ("town\nBern\nZürich\n".encode() + "Zürich\n".encode("cp1252"), 3),
        ("город,n\nМосква,1\n".encode("cp1251"), 1),
        ("answer,n\nда,1\n".encode("cp1251"), 2),
    ],
)
def test_an_ambiguous_encoding_is_refused_with_its_line(path, content, line):
    with pytest.raises(InputError, match=rf"line {line}\b.*--encoding"):
        read_file(path, content)


def test_a_space_in_a_name_of_a_space_separated_file(path):
    rows = "".join(f"{n}   {n}.5   {'ab'[n % 2]}\n" for n in range(6))
    with pytest.raises(InputError, match="4 words for 3 columns"):
        read_file(path, "Site no   depth   kind\n" + rows)
    assert list(read_file(path, '"Site no"   depth   kind\n' + rows)[0])[:2] == ["Site no", "depth"]


@pytest.mark.parametrize("first", ["5.1,3.5,7", "2020-01-03,4,4", "1,0,1"])
def test_a_first_row_of_numbers_is_data(path, first):
    columns, notes = read_file(path, f"{first}\n4.9,3,1\n4.7,3.2,0\n")
    assert len(columns["column3"]) == 3 and "read as data" in notes


@pytest.mark.parametrize("first", ["2019,2020,2022", "1,2,3", "400,402,404"])
def test_a_first_row_that_could_be_names_is_refused(path, first):
    with pytest.raises(InputError, match="--no-header"):
        read_file(path, f"{first}\n4.9,3,1\n4.7,3.2,0\n")


@pytest.mark.parametrize(
    "text",
    [
        "network unknown {\n}\nvariable a {\n  type discrete [ 2 ] { y, n };\n}\n",
        '<?xml version="1.0"?>\n<BIF VERSION="0.3">\n<NETWORK>\n',
        "net\n{\n}\nnode a\n{\n}\n",
    ],
)
def test_a_network_file_is_refused(path, text):
    with pytest.raises(InputError, match="network file"):
        read_file(path, text)


def test_no_data_row_is_taken_for_units_or_a_remark(path):
    columns, _ = read_file(path, f"site,a,b\nS0,<LOD,<LOD\n{ROWS}New York,,\n")
    assert (len(columns["site"]), columns["site"][-1]) == (14, "New York")
    assert len(read_file(path, f"site,a,b\n,mg,mg\n{ROWS}Source: our lab,,\n")[0]["site"]) == 12


def test_a_code_fence_around_the_table_is_skipped(path):
    expected, _ = read_file(path, f"site,a,b\n{ROWS}")
    assert read_file(path, f"```csv\nsite,a,b\n{ROWS}```\n")[0] == expected


def test_a_last_line_of_one_label_is_a_short_row(path):
    columns, notes = read_file(path, f"site,a,b\n{ROWS}Oslo\n")
    assert (len(columns["site"]), columns["site"][-1]) == (13, "Oslo")
    assert "fewer cells" in notes


def test_an_empty_line_of_a_one_column_file_is_a_row_to_predict(path):
    path.write_text("x\na\n\nb\na\n")
    assert pd.concat(read_chunks(path, TableOptions()))["x"].tolist() == ["a", "", "b", "a"]


def test_notes_quote_no_skipped_text_and_no_excluded_values(path):
    rows = "".join(f"{name},{'ab'[n % 2]},{n}\n" for n, name in enumerate(["Secret", "SECRET"] * 3))
    text = f"Secret title\n\nwho,x,n\n{rows}\nContact: secret@example.org\n"
    _, notes = read_file(path, text, ignore=["who"])
    assert "title" in notes and "remark" in notes and "secret" not in notes.lower()


def test_na_among_region_codes_is_a_label_and_markers_are_named(path):
    columns, notes = read_file(path, "region,answer\nEU,YES\nNA,NA\nAS,NO\nEU,?\n")
    assert columns == {"region": ["EU", "NA", "AS", "EU"], "answer": ["YES", None, "NO", None]}
    assert "Read '?', 'NA' as missing" in notes
    assert read_file(path, blanks=["NA"])[0]["region"][1] is None


def test_a_percentage_is_the_same_in_a_workbook_and_in_csv(path):
    excel_file = create_workbook([[], [None, "rate", "n"], [None, 0.12, 0.5], [None, 0.07, 2]])
    excel_file.active["B3"].number_format, excel_file.active["B4"].number_format = "0%", "0.000%"
    excel_file.active["C3"].number_format = '0.0"%"'
    excel_file.save(path)
    assert read_file(path)[0] == read_file(path, "rate,n\n12%,0.5%\n7%,2\n")[0]


def test_merged_cells_fill_their_rows(tmp_path):
    index = pd.MultiIndex.from_product([["north", "south"], ["a", "b"]], names=["area", "kind"])
    pd.DataFrame({"n": range(4)}, index).to_excel(path := tmp_path / "table.xlsx")
    assert read_file(path)[0]["area"] == ["north", "north", "south", "south"]


def test_a_numeric_cell_is_not_parsed_as_text(path):
    create_workbook([["x"], [1.125], ["1,5"], [2.375]]).save(path)
    assert read_file(path)[0] == read_file(path, decimal=",")[0] == {"x": [1.125, 1.5, 2.375]}


def test_a_hidden_sheet_is_skipped(path):
    excel_file = create_workbook([["hidden"], *[["a"], ["b"]] * 50])
    excel_file.create_sheet("data").append(["visible"])
    excel_file["data"].append(["a"])
    excel_file.active.sheet_state, excel_file.active = "hidden", 1
    excel_file.save(path)
    assert list(read_file(path)[0]) == ["visible"]
    assert list(read_file(path, sheet=1)[0]) == ["hidden"]


def test_dictionary_encoding_in_parquet_changes_nothing(path):
    labels = pa.array(["b", "a"] * 200 + [f"rare {n}" for n in range(79)])
    for array in (labels, labels.dictionary_encode()):
        pyarrow.parquet.write_table(pa.table({"x": array}), path)
        table = encode_table(load_frame(path, TableOptions())[0], TableOptions())
        assert table.schema.columns[0].states == ("a", "b", "(other)")
    declared = pd.DataFrame({"x": pd.Categorical(np.array(["b", "a"]), ["b", "unused", "a"])})
    declared.to_parquet(path)
    pd.testing.assert_frame_equal(load_frame(path, TableOptions())[0], declared)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_title_does_not_force_the_slow_parser(path, monkeypatch, line_end):
    monkeypatch.delattr(DelimitedText, "_read_irregular_file")
    columns, _ = read_file(path, f"\ufeffSurvey\n\nsite,a,b\n{ROWS * 9}\n".replace("\n", line_end))
    assert columns["a"] == [n + 0.5 for n in range(12)] * 9
