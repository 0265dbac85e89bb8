import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from neurotile._files.tables import read_table
from neurotile._files.text import decode
from neurotile._files.toml import read_toml
from neurotile.errors import FileError, NeurotileWarning
from neurotile.machine import Curve

VALUES = [[0, 1.5, -2], [0.25, 3, 4e-3]]


def written(folder, text, encoding="utf-8"):
    (path := folder / "table.csv").write_bytes(text.encode(encoding))
    return path


@pytest.mark.parametrize(
    "text",
    [
        "a,b,c\n0,1.5,-2\n0.25,3,4e-3",
        "a,b,c\r\n0,1.5,-2\r\n0.25,3,0.004\r\n",
        "a,b,c\r0,1.5,-2\r0.25,3,0.004\r",
        "a;b;c\n0;1,5;-2\n0,25;3;4,0E-03\n",
        "sep=;\na;b;c\n0;1.5;-2\n;;\n.25;3.;+0.004\n",
        "a\tb\tc\n0\t1,5\t-2\n0,25\t3\t0,004\n",
        "a\t\tb\t\tc\n0\t\t1.5\t\t-2\n0.25\t\t3\t\t0.004\n",
        "  a     b   c\n  0     1.5 -2\n  0.25  3   0.004 \n",
        '"a","b","c"\n"0","1,5","-2"\n"0,25","3","0,004"\n',
        "Run 7; gains, measured\n2024\n\na, b, c\n\n0, 1.5, \u22122\n# note\n0.25, 3,\u00a00.004\n",
        '"a","b","c"\n" 0"," 1.5"," -2"\n" 0.25"," 3"," 0.004"\n',
        "Title,,,,\n,,,,\n,a,b,c,\n,0,1.5,-2,\n,0.25,3,0.004,\n",
        ",a,b,c\n0,0,1.5,-2\n1,0.25,3,0.004\n",
        "a,b,c,Notes\n0,1.5,-2\n0.25,3,0.004,checked\n",
        "# a b c\n0 1.5 -2\n0.25 3 0.004\n",
        "| a | b | c |\n|---|---|---|\n| 0 | 1.5 | -2 |\n| 0.25 | 3 | 0.004 |\n",
    ],
)
def test_layouts_read_alike(tmp_path, text):
    table = read_table(written(tmp_path, text))
    assert table.values.tolist() == VALUES
    assert table.heading[-1].cells == ["a", "b", "c"]


def test_a_line_break_in_a_quoted_cell_is_a_space(tmp_path):
    table = read_table(written(tmp_path, 'k,"Time\r\n(s)"\n"one\ntwo",1\nb,2'), labels=True)
    assert (table.heading[-1].cells, table.labels) == (["Time (s)"], ["one two", "b"])
    assert (table.values.tolist(), table.lines) == ([[1], [2]], [3, 5])


ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


@given(
    st.lists(
        st.sampled_from(
            ["µs", "°C", "é", "×", "½", "²", "€", "–", "“q”", "τ", "−1", "電圧", "t", "x[0]"]
        ),
        min_size=1,
    ),
    st.sampled_from([1, 300]),
    st.sampled_from(ENCODINGS),
)
def test_symbols_survive_decoding(words, rows, encoding):
    data = (";".join(words) + "\n" + "-0.5;1\n" * rows).encode(encoding, "replace")
    assert decode("table.csv", data) == data.decode(encoding)


def test_a_title_in_another_code_page_does_not_stop_the_numbers(tmp_path):
    assert read_table(written(tmp_path, "Šťastný\n1,2\n", "cp1250")).values.tolist() == [[1, 2]]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_encodings_read_alike(tmp_path, encoding):
    assert read_table(written(tmp_path, "é,µ\r\n1,2\r\n", encoding)).heading[0].cells == ["é", "µ"]
    assert read_toml(written(tmp_path, 'a = 1\r\nb = "é"\r\n', encoding)) == {"a": 1, "b": "é"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows of numbers"),
        ("a,b\n", "no rows of numbers"),
        ("a,b\n1,2\n3,x\n", "line 3, column 2: 'x'"),
        ("a,b\n1,x\n3,4\n", "line 2, column 2: 'x'"),
        ("a,b\nO,1\n3,4\n", "line 2, column 1: 'O'"),
        ("a,b\n1,2\n#N/A,4\n", "line 3, column 1: '#N/A'"),
        ("a,b\n1,nan\n", "line 2, column 2: 'nan'"),
        ("a,b\n1,2\n1,1e999\n", "'1e999' is not a finite"),
        ("a,b,c\n1,,2\n3,4,5\n", "line 2, column 2: the cell is empty"),
        ("a\tb\tc\n1\t2\t3\n3\t\t5\n", "line 3, column 2: the cell is empty"),
        ("t,a,b\n,0,1\n3,4,5\n", "line 2, column 1: the cell is empty"),
        ("a,b\n1\n3,4\n5,6\n", "line 2: this row has 1 cells"),
        ("1,2\n3,4\n5,6,7\n", "line 3: this row has 3 cells"),
        ("x,1,2\ny,3,4\n5,6\n", "line 1, column 1: 'x'"),
        ('"a\n(V)",b\n1,2\n3,x\n', "line 4, column 2: 'x'"),
        (",,a,b\n,,1,2\n,,3,x\n", "line 3, column 4: 'x'"),
        (",1,2,V,V\n,,,3,4\n", "line 1"),
        ("1;0,5\n1.000;2\n", "one decimal mark"),
        ("1\t1,250\n2\t3\n", "could be 1.250 or 1250"),
        ("PK\x03\x04", "workbook"),
    ],
)
def test_faults_are_named(tmp_path, text, message):
    with pytest.raises(FileError, match=message):
        read_table(written(tmp_path, text))


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        ("a = 1\nb = 0,5", "line 2.*with a point"),
        ("a = .5", "digit on both sides"),
        ("a = \u201cx\u201d", "straight quotes"),
        ("a = x", "in quotes"),
        ('a = "C:\\Users"', "forward slashes"),
        ("```toml\na = 1\n```", "Markdown fences"),
        ("a = [1,", "not valid TOML"),
    ],
)
def test_toml_slips_get_a_remedy(tmp_path, text, remedy):
    with pytest.raises(FileError, match=remedy):
        read_toml(written(tmp_path, text))


@given(
    arrays(float, array_shapes(min_dims=2, max_dims=2), elements=st.floats(-1e300, 1e300)),
    st.sampled_from([",", ";", "\t", " ", ", "]),
)
def test_what_numpy_writes_reads_back_exactly(tmp_path_factory, values, separator):
    path = tmp_path_factory.getbasetemp() / "numpy.csv"
    np.savetxt(path, values, delimiter=separator)
    assert np.array_equal(read_table(path).values, values)


@settings(max_examples=300)
@given(st.text('01,,.;\t "#-ex\n\n', max_size=24), st.booleans())
def test_any_text_gives_numbers_or_a_file_error(tmp_path_factory, text, labels):
    with contextlib.suppress(FileError):
        table = read_table(written(tmp_path_factory.getbasetemp(), text), labels=labels)
        assert table.values.size
        assert np.isfinite(table.values).all()


@pytest.mark.filterwarnings("error", "default::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize(
    "text",
    [
        "Vin (mV),Vout (V)\n0,0\n500,2",
        "Vout (V),Vin (mV)\n0,0\n2,500",
        "v(out) v(in)\n0 0\n2 0.5",
        "in_mV;out_uV\n0;0\n500;2e6",
        "# v(in) [mV]  v(out) [mV]\n0 0\n500 2000",
        "Vin,Vout\n# mV,mV\n500,2000\n0,0",
        "Bench 3\nV (mV),V (out)\n0,0\n500,2",
        "A sweep in steps of 500 mV\n0,0\n0.5,2",
    ],
)
def test_a_curve_is_converted_to_volts(tmp_path, text):
    assert Curve.load(written(tmp_path, text)) == Curve([0, 0.5], [0, 2])


def test_a_curve_in_doubtful_units(tmp_path):
    with pytest.warns(NeurotileWarning, match="line 1: this mentions mV.*'in' in volts"):
        Curve.load(written(tmp_path, "# everything is in mV\nin,out\n0,0\n500,200"))
    with pytest.raises(FileError, match=r"line 1: 'Iout \(uA\)' is in an unknown unit"):
        Curve.load(written(tmp_path, "Vin,Iout (uA)\n0,0\n1,200"))
