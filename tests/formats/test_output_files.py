"""Writing files safely, and CSV that a spreadsheet reads as data."""

import csv
import errno
import io
import os
import stat

import numpy as np
import pandas as pd
import pytest

from bnlearn_map import InputError
from bnlearn_map.formats.csv_text import write_csv
from bnlearn_map.formats.files import STUDY_EXTENSIONS, check_output, write_atomically

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


def write_csv_text(frame, header=True):
    stream = io.StringIO()
    write_csv(frame, stream, header)
    return list(csv.reader(io.StringIO(stream.getvalue(), newline="")))


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_formulas_are_marked_as_text_and_numbers_are_not(dtype):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\tx", "\r=1", " =1", "-1\n=2", "＝1"]
    harmless = ["-3", "-1.5e3", "+4", "-.5", "-1,5", "-5%", "-", "a=b", 'a,"b"', "x\ny", "é"]
    frame = pd.DataFrame({"=name": pd.Series(formulas + harmless, dtype=dtype), -1: 0})
    header, *rows = write_csv_text(frame)
    assert header == ["'=name", "-1"]
    assert [row[0] for row in rows] == [f"'{text}" for text in formulas] + harmless


def test_cells_match_the_standard_writer():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "whole": rng.integers(-(2**62), 2**62, 300),
            "flag": rng.random(300) < 0.5,
            "text": rng.choice(np.array(["a", "b c", 'q"', "x,y", None]), 300),
            "mixed": pd.Series([1, True, 1.0, "1", None] * 60, dtype=object),
            "nullable": pd.array([1, None, 3] * 100),
            "date": pd.to_datetime(["2020-01-02", None] * 150),
            "blank": None,
        }
    )
    assert write_csv_text(frame) == list(csv.reader(io.StringIO(frame.to_csv(index=False))))


def test_floats_keep_every_digit_across_chunks():
    numbers = np.random.default_rng(0).normal(size=(2500, 1001)) * 1e-7
    numbers[:, 1:] = 0
    assert [float(row[0]) for row in write_csv_text(pd.DataFrame(numbers), False)] == list(
        numbers[:, 0]
    )


def test_a_lone_missing_value_keeps_its_row_and_no_rows_keep_the_header():
    assert write_csv_text(pd.DataFrame({"a": [np.nan, 2]})) == [["a"], [""], ["2"]]
    assert write_csv_text(pd.DataFrame({"a": [], "b": []})) == [["a", "b"]]


@pytest.mark.parametrize(
    ("failure", "raised"),
    [(OSError(errno.ENOSPC, "No space left"), InputError), (KeyboardInterrupt, KeyboardInterrupt)],
)
def test_a_failed_write_leaves_the_old_file_and_no_temporary_file(
    tmp_path, monkeypatch, failure, raised
):
    def raise_failure(descriptor):
        raise failure

    path = tmp_path / "model.json"
    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", raise_failure)
    with pytest.raises(raised):
        write_atomically(path, b"new")
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


@posix_only
def test_permissions_are_normal_or_kept_and_links_are_followed(tmp_path):
    usual, path, link = tmp_path / "usual", tmp_path / "a.csv", tmp_path / "link.csv"
    usual.touch()
    write_atomically(path, b"1")
    assert path.stat().st_mode == usual.stat().st_mode
    path.chmod(0o600)
    link.symlink_to(path)
    write_atomically(link, b"2")
    assert link.is_symlink()
    assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (b"2", 0o600)


def test_outputs_are_checked_without_writing(tmp_path):
    assert check_output(tmp_path / "A.HTML") == ".html"
    assert not list(tmp_path.iterdir())
    (tmp_path / "folder.csv").mkdir()
    faults = {"a.bif": "must end in", "no/a.csv": "does not exist", "folder.csv": "not a regular"}
    for name, message in (faults | {"a" * 300 + ".csv": "too long"}).items():
        with pytest.raises(InputError, match=message):
            check_output(tmp_path / name, STUDY_EXTENSIONS)
    with pytest.raises(InputError, match="path of a file"):
        check_output(None)
