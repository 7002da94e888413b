import csv
import gzip
import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from algorace import InputError
from algorace.problem import Workspace
from algorace_problems.io.files import SourceFile
from algorace_problems.io.labels import encode_categories
from algorace_problems.io.options import TableOptions
from algorace_problems.io.tables import read_table
from support import public_data

CLEAN = 'id,Score,name\n9007199254740993,1.5,"Lee, A"\n2,,b\n3,-2e3,b\n'


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv", names=(), **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(SourceFile(path, TableOptions(**options), Workspace(tmp_path)), names)

    return read


def get_numbers(table):
    return np.column_stack([table.to_floats(column) for column in range(len(table.names))]).tolist()


def get_cells(table):
    return [
        list(row) for row in zip(*(column.to_pylist() for column in table.columns), strict=True)
    ]


def replace_separator(separator):
    return CLEAN.replace(",", separator).replace(f"Lee{separator}", "Lee,")


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        replace_separator(";"),
        replace_separator("\t"),
        replace_separator("|"),
        replace_separator(" ; "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        "\n\n" + CLEAN.replace("\n", "\n,,\n \n"),
        "# exported, today\n" + CLEAN.replace("\n2", "\n#later\n2"),
        "Scores for 2027\n\n" + CLEAN,
        "Scores,,\nMade on,2027-01-02,\n" + CLEAN,
        CLEAN.replace("id,Score,name", "ID, SCORE ,Name"),
        CLEAN.replace(",,", ",?,"),
        CLEAN.replace(",,", ",NA,"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n2,", "\n2.0,"),
        CLEAN.replace("1.5", '"1.5"'),
        CLEAN.replace(',"Lee', ', "Lee'),
    ],
)
def test_variant_reads_as_clean_file(read, content):
    table = read(content)
    assert len(table.columns) == 3
    assert table.to_integers(table.find_column("id")).tolist() == [2**53 + 1, 2, 3]
    np.testing.assert_array_equal(
        table.to_floats(table.find_column("score"), allow_missing=True), [1.5, np.nan, -2e3]
    )
    assert not table.is_numeric(2)
    codes, values = encode_categories([(table, table.find_column("name"))])
    assert (codes.tolist(), values) == ([0, 1, 1], ("Lee, A", "b"))


def test_gzipped_aligned_columns_are_read(read):
    table = read(gzip.compress(b"  1.5   2\r\n 30\t 4 \r\n"), "t.txt.gz")
    assert get_numbers(table) == [[1.5, 2], [30, 4]]


@pytest.mark.parametrize(
    "content", ["1,2\n3,4\n", "NA,2\n3,4\n", "a,1\nb,2\n", "a,x\na,y\n", ",a\n0,a\n"]
)
def test_first_data_row_is_not_header(read, content):
    assert len(read(content)) == 2


def test_options_resolve_ambiguity(read):
    assert get_numbers(read("x;y\n1,5;2\n2,5;3\n", decimal=",")) == [[1.5, 2], [2.5, 3]]
    assert get_numbers(read("1,5\n2,5\n", decimal=",")) == [[1.5], [2.5]]
    assert len(read("0,1,2,3\n5,6,7,8\n", header=True)) == 1
    assert len(read("ann,bob\ncy,di\n", header=False)) == 2
    assert len(read("from,to\ncy,di\n", names=["From"])) == 1
    assert len(read("3 rows\n1,2\n3,4\n", skip_rows=1)) == 2


def test_value_starting_with_hash_is_not_comment(read):
    assert read("colour,n\n#ff0000,1\n# a comment, here\nred,2\n").to_integers(1).tolist() == [1, 2]


def test_line_numbers_count_quoted_newlines(read):
    with pytest.raises(InputError, match="line 4, column 'x'"):
        read('x,note\n1,"two\nlines"\noops,b\n3,c\n4,d\n').to_floats(0)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "contains no data"),
        ("# only a comment\n", "contains no data"),
        ("x;y\n1,5;2\n2,5;3\n", "line 2, column 'x': '1,5' is not a number; if the comma"),
        ("x\n1,5\n2,5\n", "line 1"),
        ("x,y\n1,2\n3,4o\n5,6\n7,8\n", "line 3, column 'y': '4o' is not a number"),
        ("1,2\n#DIV/0!,4\n5,6\n7,8\n", "line 2, column '0': '#DIV/0!' is not a number"),
        ("x,y\nm,kg\n1,2\n3,4\n5,6\n", "line 2, column 'x': 'm' is not a number"),
        ("x,y\n", "has a header but no rows"),
        ("x,y\n$1,2\n$3,4\n", "'\\$1' is not a number; write it in the form -1234.5"),
        ("1o,2\n3,4\n5,6\n", "line 1: cannot tell whether '1o,2' is a header"),
        ("0,1,2,3\n5,6,7,8\n", "set `header: true` or `header: false`"),
        ("ann,bob\ncy,di\n", "cannot tell"),
        ("1,2,3\n4,5,6\n7,8", "line 3: '7,8' has 2 cells, not 3"),
        ("1,2\n4,5,6\n7,8,9\n", "line 1"),
        ('x,y\n1,"open\n2,b\n3,c\n', "line 2: a quote is never closed"),
        (
            "x,y\n1,2\n".encode("utf-16"),
            "line 1: cannot be decoded with `encoding: utf-8`.*set `encoding`",
        ),
        ("x,y\n1,é\n".encode("cp1252"), "line 2: cannot be decoded with `encoding: utf-8`"),
    ],
)
def test_invalid_or_ambiguous_file_error_names_cause(read, content, message):
    with pytest.raises(InputError, match=message) as raised:
        table = read(content)
        for column in range(len(table.columns)):
            table.is_numeric(column)
    assert "t.csv" in str(raised.value)


def test_truncated_gzip_is_refused(read):
    with pytest.raises(InputError, match="cannot be read"):
        read(gzip.compress(b"1,2\n" * 5000)[:-12], "t.csv.gz")


def test_ids_never_pass_through_floats(read):
    assert read(f"{2**64 - 1}\n1\n").to_integers(0).tolist() == [2**64 - 1, 1]
    with pytest.raises(InputError, match=r"line 2.*'1.23457E\+17' is not an exact integer"):
        read(f"{2**60}\n1.23457E+17\n").to_integers(0)


def test_column_of_mixed_codes_is_text(read):
    tickets = ["A/5 21171", "PC 17599", "PP 9549", "C.A. 2457", *map(str, range(1000, 1009))]
    assert not read("ticket,n\n" + "".join(f"{ticket},1\n" for ticket in tickets)).is_numeric(0)


@pytest.mark.parametrize("separator", [",", "\t", ";", " "])
@pytest.mark.parametrize(
    "cell",
    ["a\n\nb", "a\n# b\n% c\nd", "a\n,,\nb", 'a, "b"', "a  \t b \n c", 'say "b"', '5" disk'],
)
def test_quoted_cell_is_unchanged(read, separator, cell):
    buffer = io.StringIO()
    rows = [["x", "note"], ["1", cell], ["2", "b"], ["3", "c"]]
    csv.writer(buffer, delimiter=separator, quoting=csv.QUOTE_ALL).writerows(rows)
    table = read('# an unpaired, "quote\n' + buffer.getvalue() + "# end\n")
    assert get_cells(table) == rows[1:]
    assert table.line_numbers.tolist() == [3, 4 + cell.count("\n"), 5 + cell.count("\n")]


def test_bare_quote_in_unquoted_cell_is_text(read):
    table = read('x,size\n1,5" disk\n# comment\n2,3" disk\n')
    assert get_cells(table) == [["1", '5" disk'], ["2", '3" disk']]


def test_bare_quote_does_not_shift_quoted_cells_between_spaces(read):
    table = read('x  size  note\n1  5"  "a  b"\n2  3in  c\n')
    assert get_cells(table) == [["1", '5"', "a  b"], ["2", "3in", "c"]]


def test_hash_after_empty_first_cell_is_not_comment(read):
    table = read("x\tcolour\n1\tred\n\t#ff0000\n3\tblue\n")
    assert get_cells(table) == [["1", "red"], [None, "#ff0000"], ["3", "blue"]]


def test_ragged_row_after_multiline_cell_has_correct_line_number(read):
    with pytest.raises(InputError, match="line 6: '2' has 1 cells, not 2"):
        read('x,note\n1,"a\n\nb"\n\n2\n3,c\n4,d\n')


def test_import_of_plugins_loads_no_reader_library():
    problems = "ann_index", "clusterer", "gnn_layer", "sgd_model", "sketch", "tree_splitter"
    imports = "".join(f"import algorace_problems.{name}.plugin\n" for name in problems)
    code = f"import sys\n{imports}print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "algorace_problems.io.options" in modules
    assert not modules & {"pyarrow", "pandas", "h5py", "openpyxl", "PIL", "scipy"}


def test_titanic_cells_match_pandas(read):
    path = public_data("tables/titanic.csv")
    expected = pd.read_csv(path, dtype=str, keep_default_na=False).to_numpy()
    assert get_cells(read(path.read_bytes())) == [
        [c.strip() or None for c in row] for row in expected
    ]
