"""Files as people save them."""

import bz2
import csv
import gzip
import io
import lzma
import random
import sys
import warnings
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from bnlearn_map.core.errors import InputError
from bnlearn_map.data import limits
from bnlearn_map.data.options import TableOptions
from bnlearn_map.data.table import encode_table
from bnlearn_map.readers import column_parsing, delimited, reader, source
from bnlearn_map.readers.loading import load_frame
from bnlearn_map.readers.reader import read_chunks

rng = np.random.default_rng(0)
CLEAN = pd.DataFrame(
    {
        "town": rng.choice(["Zürich", "New York", "Cork, south"], 60),
        "paid": rng.choice(["yes", "no"], 60),
        "class": rng.integers(0, 3, 60),
        "amount": np.where(rng.random(60) < 0.1, np.nan, rng.normal(900, 2000, 60).round(2)),
    }
)
TEXT = CLEAN.to_csv(index=False, lineterminator="\n")
HEADER, BODY = TEXT.split("\n", 1)


@pytest.fixture
def save_file(tmp_path):
    def save(content):
        path = tmp_path / "table"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read_table(save_file):
    def read_table_and_notes(content, **options):
        frame, notes = load_frame(save_file(content), TableOptions(**options))
        table = encode_table(frame, TableOptions(**options))
        return table, " ".join(note.text for note in notes + table.notes)

    return read_table_and_notes


@pytest.fixture
def read_cells(save_file):
    def read_columns(content, **options):
        frame, _ = load_frame(save_file(content), TableOptions(**options))
        return {name: [None if pd.isna(x) else x for x in frame[name]] for name in frame}

    return read_columns


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CELLS", 200)
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 600)
    monkeypatch.setattr(source, "BLOCK_BYTES", 300)
    monkeypatch.setattr(reader, "CHUNK_CELLS", 100)
    monkeypatch.setattr(reader, "MIN_PARALLEL_ROWS", 10)


def assert_clean(table):
    expected = encode_table(CLEAN, TableOptions())
    assert table.schema.names == expected.schema.names
    for ours, theirs in zip(table.schema.columns, expected.schema.columns, strict=True):
        assert repr(ours.states) == repr(theirs.states)
    assert (table.codes == expected.codes).all()


def write_to_bytes(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def create_zip(files):
    def write(buffer):
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(name, content)

    return write_to_bytes(write)


def create_workbook(**sheets):
    def write(buffer):
        with pd.ExcelWriter(buffer, engine="openpyxl") as excel_file:
            for name, frame in sheets.items():
                frame.to_excel(excel_file, sheet_name=name, index=False, startrow=1, startcol=1)

    return write_to_bytes(write)


def format_amounts(spell, sep=","):
    amounts = CLEAN["amount"].map(spell, na_action="ignore")
    return CLEAN.assign(amount=amounts).to_csv(index=False, sep=sep)


FORMS = {
    "plain": TEXT,
    **{f"separator {sep!r}": CLEAN.to_csv(index=False, sep=sep) for sep in ";\t|"},
    "spaces between": CLEAN.to_csv(index=False, sep=" ", na_rep="?"),
    "decimal comma": CLEAN.to_csv(index=False, sep=";", decimal=","),
    "thousands": format_amounts("{:,.2f}".format),
    "european": format_amounts(lambda x: f"{x:,.2f} €".translate({44: ".", 46: ","}), ";"),
    "accounting": format_amounts(lambda x: f"(${-x:,.2f})" if x < 0 else f"${x:,.2f}"),
    "trailing minus": format_amounts(lambda x: f"{-x}-" if x < 0 else f"+{x}"),
    **{f"blank {word}": CLEAN.to_csv(index=False, na_rep=word) for word in ("NA", "null", " ")},
    **{name: TEXT.encode(name) for name in ("utf-8-sig", "utf-16", "cp1252")},
    **{f"line end {end!r}": TEXT.replace("\n", end) for end in ("\r\n", "\r", "\n\n", "\r\r\n")},
    "no last line end": TEXT.rstrip(),
    "separate accent": TEXT.replace("ü", "u\u0308", 1),
    "case": TEXT.replace("yes", "YES", 2).replace(",no", ",No", 1),
    "all quoted": CLEAN.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "padded": CLEAN.to_csv(index=False, sep="|").replace("|", " | "),
    "space before quote": CLEAN.iloc[:, ::-1].to_csv(index=False).replace(',"', ', "'),
    "title": "Sales, 2020\n\n" + TEXT,
    "padded title": "Sales,,,\n,,,\n" + TEXT,
    "comments": "# source: a, b\n# made: today\n" + TEXT,
    "excel hint": "sep=;\n" + CLEAN.to_csv(index=False, sep=";"),
    "units": f"{HEADER}\n,,(rank),(EUR)\n{BODY}",
    "empty rows": f"{HEADER}\n,,,\n  \n{BODY},,,\n\n",
    "totals and remark": TEXT + "Total,,61,5000\n\nSource: our shop\n",
    "index": CLEAN.to_csv(),
    "row names": CLEAN.to_csv(index_label=False),
    "trailing separator": TEXT.replace("\n", ",\n"),
    "short lines": TEXT.replace(",\n", "\n"),
    "gzip": gzip.compress(TEXT.encode()),
    "bzip2": bz2.compress(TEXT.encode()),
    "xz": lzma.compress(TEXT.encode()),
    "zstd": pa.compress(TEXT.encode(), "zstd", asbytes=True),
    "zip": create_zip({"a.csv": TEXT}),
    "parquet": write_to_bytes(CLEAN.to_parquet),
    "workbook": create_workbook(about=pd.DataFrame({"Read me": []}), sales=CLEAN),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_gives_the_result_of_its_clean_form(read_table, form):
    assert_clean(read_table(FORMS[form])[0])


@pytest.mark.parametrize("form", FORMS)
def test_a_file_in_many_blocks_gives_the_result_of_its_clean_form(read_table, small_blocks, form):
    assert_clean(read_table(FORMS[form])[0])


@pytest.mark.parametrize("form", ["gzip", "utf-16", "parquet", "workbook"])
def test_standard_input(monkeypatch, form):
    class Pipe(io.BytesIO):
        def seekable(self):
            return False

    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(Pipe(FORMS[form])))
    assert_clean(encode_table(load_frame("-", TableOptions())[0], TableOptions()))


@pytest.mark.parametrize(
    ("form", "words"),
    [
        ("title", "title above line 3"),
        ("units", "line 2"),
        ("empty rows", "2 empty rows"),
        ("totals and remark", "totals in line 62"),
        ("index", "row index"),
        ("short lines", "fewer cells"),
        ("case", "No/no; YES/yes"),
        ("workbook", "sheet 'sales'"),
    ],
)
def test_nothing_is_skipped_or_merged_silently(read_table, form, words):
    assert words in read_table(FORMS[form])[1]


@pytest.mark.parametrize("copies", [1, 60])
def test_words_and_codes_stay_as_typed(read_cells, copies):
    codes = ["007", *map(str, range(100, 99 + 2 * copies))]
    long = [str(10**17 + number) for number in range(2 * copies)]
    words = ["None", "True"] * copies
    columns = {"word": words, "code": codes, "long": long}
    assert read_cells(pd.DataFrame(columns).to_csv(index=False)) == columns


def test_padded_numbers_are_binned_on_request(read_table):
    (column,) = read_table("hour\n08\n09\n17\n", bins={"hour": [12]})[0].schema.columns
    assert [column.encode_value(text) for text in ("07", "13")] == [0, 1]


def test_missing_markers_can_be_replaced(read_cells):
    text = "a,b\nNA,1\n-,-9\n,2\n"
    assert read_cells(text) == {"a": [None, "-", None], "b": [1, -9, 2]}
    assert read_cells(text, blanks=["-", "-9"]) == {"a": ["NA", None, None], "b": [1, None, 2]}


def test_short_codes_keep_their_case_unless_asked(read_table):
    text = "gene,unit,answer\nAA,mW,Yes\nAa,MW,yes\naa,mW,yes\nAA,mW,NO\n"

    def states(**options):
        return [
            c.states
            for c in sorted(read_table(text, **options)[0].schema.columns, key=lambda c: c.name)
        ]

    assert states() == [("NO", "yes"), ("AA", "Aa", "aa"), ("MW", "mW")]
    assert "--no-keep-case" in read_table(text)[1]
    assert states(keep_case=False) == [("NO", "yes"), ("AA",), ("mW",)]
    assert states(keep_case=True)[0] == ("NO", "Yes", "yes")


def test_the_most_frequent_case_variant_is_weighted(read_table):
    table, _ = read_table("a,n\nyes,1\nyes,1\nYes,5\nno,1\n", weights="n")
    assert table.schema.columns[0].states == ("Yes", "no")


def test_an_ambiguous_number_is_resolved_by_other_cells_or_refused(read_cells):
    assert read_cells("a;b\n1.234;0,5\n")["a"] == [1234]
    assert read_cells("a;b\n1.234;0.5\n")["a"] == [1.234]
    assert read_cells("a;b\n1.234;5\n", decimal=",")["a"] == [1234]
    with pytest.raises(InputError, match=r"'1.234' in column 'a' could be.*--decimal"):
        read_cells("a;b\n1.234;5\n")


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d/%m/%Y", "%d.%m.%y %H:%M", "%b %d, %Y"])
def test_many_valued_dates_are_excluded(read_table, spelling):
    days = pd.date_range("2020-01-01", periods=15).strftime(spelling).tolist() * 4
    table, notes = read_table(CLEAN.assign(day=days).to_csv(index=False))
    assert_clean(table)
    assert "day was excluded (dates)" in notes


@pytest.mark.parametrize("text", [BODY, "y,n\nn,n\ny,y\n", "land,2019,2020\nA,1,2\nB,3,4\n"])
def test_a_header_that_looks_like_data_needs_a_flag(read_cells, text):
    with pytest.raises(InputError, match=r"Line 1 .*--no-header.*--header"):
        read_cells(text)
    assert len(read_cells(text, header=False)["column1"]) == text.count("\n")
    assert len(next(iter(read_cells(text, header=True).values()))) == text.count("\n") - 1


def test_a_second_table_needs_a_flag(read_table, read_cells):
    halves = [half.to_csv(index=False) for half in (CLEAN[:40], CLEAN[40:])]
    text = f"North\n{halves[0]}\nSouth\n{halves[1]}"
    with pytest.raises(InputError, match=r"header at line 45.*--part"):
        read_table(text)
    assert_clean(read_table(text, part="all")[0])
    assert [read_table(text, part=part)[0].rows for part in (1, 2)] == [40, 20]
    other = TEXT + "\nv,w,x,y,z\n1,2,3,4,5\n6,7,8,9,0\n"
    for part, message in {None: "line 63", "all": "different columns", 3: "has 2"}.items():
        with pytest.raises(InputError, match=message):
            read_table(other, part=part)
    assert_clean(read_table(other, part=1)[0])
    assert read_cells(other, part=2)["z"] == [5, 0]


def test_options_determine_the_layout(read_cells):
    assert read_cells("x,y\na,b\n1,2\n", skip_rows=1) == {"a": [1], "b": [2]}
    assert read_cells("a:b\n1:2\n", separator=":") == {"a": [1], "b": [2]}
    assert read_cells("a\nжук\n".encode("koi8-r"), encoding="koi8-r") == {"a": ["жук"]}
    assert read_cells("town\nNew York\nCork\n") == {"town": ["New York", "Cork"]}
    assert read_cells("a   b\n 1  22\n33   4 \n") == {"a": [1, 33], "b": [22, 4]}
    excel_file = create_workbook(first=CLEAN, second=pd.DataFrame({"a": [1.0, 2.5]}))
    assert (
        read_cells(excel_file, sheet="second") == read_cells(excel_file, sheet=2) == {"a": [1, 2.5]}
    )
    with pytest.raises(InputError, match="nearest is 'second'"):
        read_cells(excel_file, sheet="secnd")


def test_a_late_non_ascii_byte_determines_the_encoding(read_cells, small_blocks):
    for encoding in ("utf-8", "cp1252"):
        assert read_cells(("a\n" + "x\n" * 999 + "€\n").encode(encoding))["a"][-1] == "€"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("a,b,a\n1,2,3\n", "two columns 'a'"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "Line 3 .* more cells"),
        ('a,b\n1,"x\n2,y\n', "quote in line 2"),
        ('a,b\n1,"x\n2,"y\n3,z\n', "quote in line 2"),
        (random.Random(0).randbytes(5000), "binary"),
        (bytes(5000), "binary"),
        (FORMS["gzip"][:-20], "Cannot read"),
        (FORMS["parquet"][:-20], "Cannot read"),
        (create_zip({"a.csv": TEXT, "b.csv": TEXT}), "2 files"),
        ("a,b\n1," + "x" * (limits.MAX_CELL_BYTES + 1), "cell of over"),
        (TEXT + BODY * 50 + "x" * (limits.MAX_CELL_BYTES + 1) + ",no,1,2\n", "cell of over"),
        ("x" * (limits.MAX_LINE_BYTES + 1), "line of over"),
        ("," * (limits.MAX_COLUMNS + 1) + "a\n", "20,000 columns"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_bad_file_gets_its_cause(read_table, content, message):
    with pytest.raises(InputError, match=message):
        read_table(content)


def test_a_path_that_cannot_be_read(tmp_path):
    for path in (tmp_path / "absent.csv", tmp_path):
        with pytest.raises(InputError, match="Cannot read"):
            load_frame(path, TableOptions())


def test_bombs_are_refused(read_table):
    megabyte = b"\n" * 2**20
    for bomb in (gzip.compress(megabyte) * 500, create_zip({"a.csv": megabyte * 90})):
        with pytest.raises(InputError, match="decompression bomb"):
            read_table(bomb)
    far_cell = '<row r="999999"><c r="XFD999999"><v>1</v></c></row>'
    with pytest.raises(InputError, match="spans more than"):
        read_table(create_zip({"[Content_Types].xml": "", "xl/worksheets/sheet1.xml": far_cell}))


@pytest.mark.parametrize("seed", range(12))
def test_every_parser_splits_as_the_csv_module_does(save_file, small_blocks, seed):
    pick = random.Random(seed)
    odd = [[], ["", " x", "é"], ["a,b", 'say "hi"'], ["two\nlines"]][seed % 4]
    rows = [pick.choices(["a", "bb", "a long label"], k=8) for _ in range(300)]
    for row in rows:
        row[0] = f"{pick.random()}" if seed > 7 else row[0]
        if odd and pick.random() < 0.2:
            row[pick.randrange(8)] = pick.choice(odd)
    text = io.StringIO()
    csv.writer(text).writerows([list("ABCDEFGH"), *rows])
    chunks = list(read_chunks(save_file(text.getvalue()), TableOptions()))
    assert len(chunks) > 3
    assert pd.concat(chunks).to_numpy().tolist() == rows
    assert pd.concat(chunks).index.tolist() == list(range(300))


@pytest.mark.parametrize("odd", ["", "NA", " 5 ", "1e3", "-.5", "inf", "nan", "012", "0x1F", "1,5"])
@pytest.mark.parametrize("decimal", [".", ","])
def test_arrow_reads_numbers_as_python_does(read_cells, monkeypatch, small_blocks, odd, decimal):
    numbers = [f"{number / 4}".replace(".", decimal) for number in range(200)]
    text = "a;b\n" + "".join(f"{cell};x\n" for cell in [*numbers, odd])
    quick = read_cells(text)
    monkeypatch.setattr(column_parsing, "parse_plain_numbers", lambda *_: None)
    assert quick == read_cells(text)


def test_a_long_list_of_names_is_read_and_excluded(read_table, read_cells):
    names = [f"u{number}" for number in range(column_parsing.MAX_COMPARED_LABELS + 5)]
    text = "who,k\n" + "".join(f" {name},1\n" for name in [*names, "NA"])
    assert read_cells(text)["who"] == [*names, None]
    assert "who was excluded (all different)" in read_table(text)[1]


@pytest.mark.parametrize("form", ["european", "case", "blank null", "index", "workbook", "parquet"])
def test_chunks_encode_as_the_clean_rows_do(save_file, small_blocks, form):
    table = encode_table(CLEAN, TableOptions())
    chunks = read_chunks(save_file(FORMS[form]), TableOptions())
    assert (np.hstack([table.schema.encode(chunk) for chunk in chunks]) == table.codes).all()


def test_chunks_keep_cells_and_empty_rows_unparsed(save_file):
    (chunk,) = read_chunks(save_file("n,a,b\n1, 1.50 ,NA\n\n,,\n2,007,?\n"), TableOptions())
    assert list(chunk) == ["n", "a", "b"]
    assert chunk.to_numpy().tolist() == [["1", " 1.50 ", "NA"], ["", "", ""], ["2", "007", "?"]]
    (empty,) = read_chunks(save_file("a,b\n"), TableOptions())
    assert empty.shape == (0, 2)


def test_chunks_refuse_a_second_header_far_down(save_file, small_blocks):
    with pytest.raises(InputError, match="header at line 122"):
        list(read_chunks(save_file(TEXT + BODY + TEXT), TableOptions()))


def test_damaged_files_raise_only_input_errors(save_file, small_blocks):
    pieces = [*(bytes([byte]) for byte in b',,\n\n";\t \r\0\xe9-.1a'), b"NA", b"1e999", b"Total"]
    forms = [form.encode() if isinstance(form, str) else form for form in FORMS.values()]
    refusal_count = 0
    for seed in range(300):
        pick = random.Random(seed)
        content = bytearray(pick.choice(forms) if seed % 3 else b"")
        for _ in range(pick.randint(1, 6 if content else 30)):
            index = pick.randint(0, len(content))
            content[index : index + pick.randint(0, 1)] = pick.choice(pieces)
        options = TableOptions(header=pick.choice([None, True, False]), part=pick.choice([None, 1]))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)
            try:
                schema = encode_table(load_frame(save_file(content), options)[0], options).schema
                for chunk in read_chunks(save_file(content), options):
                    schema.encode(chunk)
            except InputError:
                refusal_count += 1
    assert 30 < refusal_count < 270
