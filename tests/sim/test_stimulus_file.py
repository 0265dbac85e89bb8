import contextlib
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurotile.errors import FileError, NeurotileError, NeurotileWarning, ParameterError
from neurotile.sim.stimulus_file import read_stimulus

pytestmark = pytest.mark.filterwarnings("error", "default::pytest.PytestUnraisableExceptionWarning")


@pytest.fixture
def read(tmp_path):
    def read(text, columns=None, **sizes):
        (tmp_path / "in.csv").write_text(text, encoding="utf-8")
        return read_stimulus(tmp_path / "in.csv", sizes, columns=columns)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "t,x[0],x[1],y\n0,1,2,3\n0.5,4,5,6\n",
        "Y[0];X [1];Time;x[0]\n3;2;0;1\n6;5;0,5;4\n",
        "t (ms),x[0] (mV),x[1] [V],y/V\n0,1000,2,3\n500,4000,5,6\n",
        "time_us,x_0,x_1,y\n0,1,2,3\n5e5,4,5,6\n",
        "t in ms,x(0),x1_mV,y (Volt)\n0,1,2000,3\n500,4,5000,6\n",
        "y,x[1],x[0],t\n# a remark, with, four, cells\n3,2,1,0\n6,5,4,0.5\n",
        "A title\n# y x[1] x[0] t\n# and a remark\n3,2,1,0\n6,5,4,0.5\n",
        "# t x[0] x[1] y\n0 1 2 3\n0.5 4 5 6\n",
        " time v(y) time v(x_0) time v(x_1)\n 0 3 0 1 0 2\n 0.5 6 0.5 4 0.5 5\n",
    ],
)
def test_named_columns(read, text):
    inputs = read(text, x=2, y=1)
    assert inputs["x"][0].tolist() == inputs["y"][0].tolist() == [0, 0.5]
    assert inputs["x"][1].tolist() == [[1, 2], [4, 5]]
    assert inputs["y"][1].tolist() == [[3], [6]]


PAGE = "rc\nTransient Analysis\n-----\nIndex   time      v(out)\n-----\n"


@pytest.mark.parametrize(
    "text",
    [
        "Model,MSO\nRecord Length,2\nSample Interval,2e-3\n\nTIME,CH1\n-1e-3,1\n1e-3,2\n",
        "x-axis,1\nsecond,Volt\n-1.0E-03,+1.0E+00\n+1.0E-03,+2.0E+00\n",
        "Time;Channel A\n(µs);(mV)\n\n-1000,0;1000,0\n1000,0;2000,0\n",
        "X,CH1,Start,Increment,\nSequence,Volt,-1e-3,2e-3\n0,1.0,\n1,2.0,\n",
        "CH1,Start,Increment,\nmV,-1e-3,2e-3\n1000,\n2000,\n",
        "x-axis,1\nsecond,Volt\n" + "-5,\n" * 600 + "-1e-3,1\n1e-3,2\n2e-3,\n",
        "Vertical Units,mV,\nTIME,CH1,CH1 Peak Detect\n-1e-3,1000,7\n1e-3,2000,7\n",
        "Record Length,2,,-1e-3,1,\nSample Interval,2e-3,,1e-3,2,\n",
        '"Record Length",2,"Points",-1,1\n"Horizontal Units",ms,,1,2\nSource,CH1,,,\n',
        "Model;SDS;;Source;CH1\nHorizontal Units;us;;Second;Volt\n;;;-0,001;1\n;;;0,001;2\n",
        "Time,CH1,,Model,DSO\n-1e-3,1,,Probe,10\n1e-3,2,,Coupling,DC\n",
        "time\tV(n001)\n-1e-3\t1\n1e-3\t2\n",
        "-1.0e-03  1.0e+00 \n 1.0e-03  2.0e+00 \n",
        f"{PAGE}0\t-1e-3\t1.0\t\n\f\n{PAGE}1\t1e-3\t2.0\t\n",
    ],
)
def test_instrument_exports(read, text):
    times, values = read(text, x=1)["x"]
    np.testing.assert_allclose(np.column_stack([times, values]), [[-1e-3, 1], [1e-3, 2]])


@pytest.mark.parametrize(
    "text", ["t,CH1,CH2\n0,1,2\n1,3,4", "0 1 0 2\n1 3 1 4", "# x0 x1\n0,1,2\n1,3,4", "0,1,2\n1,3,4"]
)
def test_several_unnamed_channels_are_taken_in_order_aloud(read, text):
    with pytest.warns(NeurotileWarning, match=r"as x\[0\], .* as x\[1\]"):
        assert read(text, x=2)["x"][1].tolist() == [[1, 2], [3, 4]]


def test_case_tells_inputs_apart_and_an_input_may_be_called_t(read):
    inputs = read("t,A,a,t[0]\n0,1,2,3\n0,4,5,6\n", a=1, A=1, t=1)
    assert [values[0, 0] for _, values in inputs.values()] == [2, 1, 3]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t,x[0]\n0,1\n", r"line 1: there is no column for x\[1\]"),
        ("t,x[0],x[1],x[2]\n0,1,2,3\n", r"'x\[2\]' matches no input"),
        ("t,a,b\n0,1,2\n", "'a' matches no input"),
        ("t,x[0],X[0]\n0,1,2\n", r"two columns for x\[0\]"),
        ("x[0],x[1]\n1,2\n", "no column is named 't'"),
        ("t,x[0],x[1]\n0,1,2\n\n2,1,2\n1,1,2\n", "line 5: time goes back from 2 s to 1 s"),
        ("t (min),x[0],x[1]\n0,1,2\n", "unknown unit"),
        ("t,x[0] (mA),x[1]\n0,1,2\n", "unknown unit"),
        ("t,x[0],x[1]\n0,5,1,2\n", "3 names but the rows have 4"),
        ("# t,x[1],x[0]\n0,1,2,3\n", "3 names but the rows have 4"),
        ("t,CH1\n0,1\n", "1 column of volts for 2"),
        ("t,x[0],time,x[1]\n0,1,1,2\n", "time columns that differ"),
    ],
)
def test_faults(read, text, message):
    with pytest.raises(FileError, match=message):
        read(text, x=2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t,x[0],x[1]\n0,1,2\n1,1,2000\n", r"line 3: 'x\[1\]' is 2000 V.*'x\[1\] \(mV\)'"),
        ("t,x[0],x[1]\n1700000000,1,2\n", r"line 2: time starts at 1.7e\+09 s"),
        ("t,x[1],x[2]\n0,1,2\n", r"line 1: .* run from x\[0\] to x\[1\]"),
        ("t,x[0],x[1]\n0,1,\n", "from line 2; fill every cell"),
    ],
)
def test_a_slip_of_units_or_counting_is_named_where_it_stands(text, message, tmp_path):
    (tmp_path / "s.csv").write_text(text)
    with pytest.raises(FileError, match=f"s.csv, .*{message}"):
        read_stimulus(tmp_path / "s.csv", {"x": 2})


@pytest.mark.parametrize(
    "text",
    [
        "CH1,CH2,Start,Increment,\nVolt,mV,0,1\n1,2000,\n3,4000,\n",
        "Vertical Units,V,,mV,\nTIME,CH1,CH1 Peak Detect,CH2,CH2 Peak Detect\n"
        "0,1,9,2000,9\n1,3,9,4000,9\n",
        "Vertical Units,CH1:V CH2:mV,,Second,CH1,CH2\n,,,0,1,2000\n,,,1,3,4000\n",
        "Source,CH1,,0,1,Source,CH2,,0,2\nProbe,1,,1,3,Probe,1,,1,4\n",
        "Source,CH1,,0,1,,Source,CH2,,0,2\nProbe,1,,1,3,,Probe,1,,1,4\n",
    ],
)
def test_two_channels_of_an_oscilloscope(read, text):
    with pytest.warns(NeurotileWarning, match="no column is named after an input"):
        times, values = read(text, ch=2)["ch"]
    assert (times.tolist(), values.tolist()) == ([0, 1], [[1, 2], [3, 4]])


@pytest.mark.parametrize(
    "heading",
    [
        "t,x\n# ms,mV",
        "t,x\n# [ms] [mV]",
        "# units: ms; mV\nt,x",
        "t,x\nUnits,milliseconds,millivolts",
        "t,x\n# a step\nms,mV",
        "t,x (mV)\nms,",
        "# Zeit (ms), U (mV)",
        "# Zeit/ms U/mV\n# measured twice",
        "# x in mV, t in ms\nt,x",
        "# t (ms)\n# x (mV)\nt,x",
        "time_ms,V (mV)",
        "ms,mV",
        "t\uff08ms\uff09,x (mV)\nms,-",
        "# a step of 300 mV, rising in 2ms\nt (ms),x (mV)",
        "t,x\n% ms, mV",
        "t (ms),x (mV)\n// a remark",
    ],
)
def test_units_that_stand_over_their_columns_are_used(read, heading):
    times, values = read(f"{heading}\n0,0\n50,300\n", x=1)["x"]
    assert (times[-1], values[-1, 0]) == (0.05, 0.3)


def test_a_unit_in_a_cell_or_run_into_a_name_is_refused(read):
    with pytest.raises(FileError, match=r"'50 ms' is not a finite number.*unit in the header"):
        read("t,x\n50 ms,300 mV\n", x=1)
    with pytest.raises(FileError, match=r"'VoltageMv' matches no input.*--input-columns"):
        read("t,VoltageMv\n0,300\n", x=1)


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("# all voltages are in millivolts\nt,x\n0,0\n50,300", "millivolts"),
        ("Logged in ms since the start\nt,x\n0,0\n50,300", "ms"),
        ("t,x\n0,0\n50,300\n# times: µs", "µs"),
        ("t,x\n0,0\n# mV\n50,300", "mV"),
        ("# time [10 ms]\n0,0\n50,300", "ms"),
        ("# in units of 10 mV\n0,0\n50,300", "mV"),
        ("# the clock counts in minutes\nt,x\n0,0\n50,300", "minutes"),
        ("Vertical Units,furlongs (mA),kV\nt,x\n0,0\n50,300", "mA"),
        ("# really in mV, not volts\nt,x (V)\n0,0\n50,300", "mV"),
        ("# Zeit in Millisekunden\n0,0\n50,300", "Millisekunden"),
        ("t,x\n# time: min\n0,0\n50,300", "min"),
        ("t,x\n# all kV\n0,0\n50,300", "kV"),
        ("t,x\n% 单位mV\n0,0\n50,300", "mV"),
    ],
)
def test_units_that_are_only_mentioned_are_queried_until_the_user_says(read, text, word):
    with pytest.warns(NeurotileWarning, match=f"line \\d: this mentions {word}.*--input-columns"):
        assert read(text, x=1)["x"][1][-1, 0] == 300
    times, values = read(text, "t:ms,x:mV", x=1)["x"]
    assert (times[-1], values[-1, 0]) == (0.05, 0.3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t (s),x\n# ms,V\n0,0\n50,300", "'t .s.' is given in s and in ms"),
        ("t,x\nms,mA\n0,0\n50,300", "unknown unit, 'mA'"),
        ("t,x\n# mV,mV\n0,0\n50,300", "wrong unit, 'mV'"),
        ("# Zeit (min), U (mV)\n0,0\n50,300", "unknown unit|no column is named 't'"),
        ("Vertical Units,A\nTIME,CH1\n0,0\n50,300", "unknown unit, 'A'"),
        ("Zeit,Spannung\n0,0\n50,300", "no column is named 't'"),
        ("My recording\n0,0\n50,300", "1 names but the rows have 2"),
        ("t,CH1,CH2\nms,mV,V\n0,0,7\n50,300,7", "2 columns of volts for 1"),
        ("t,x,state\n0,0,off\n50,300,on", "column 3: 'on'"),
    ],
)
def test_a_refusal_names_the_way_to_say_what_the_columns_are(read, text, message):
    with pytest.raises(FileError, match=message) as caught:
        read(text, x=1)
    example = str(caught.value).partition("--input-columns '")[2].partition("'")[0]
    times, values = read(text, example, x=1)["x"]
    assert (times[-1], values[-1, 0]) == (0.05, 0.3)


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("b,Zeit,a\n2,500,1000", "t=zeit:ms, x[0]=a:mV, x_1=b"),
        ("b,Zeit,a\n2,500,1000", {"t": "2:ms", "x[0]": "3:mV", "x[1]": 1}),
        ("9,0.5,2000,1000", "t=2,x=4..3:mV"),
        (",,0.5,1,2", "x=4..5"),
        (",time,a,b\n0,0.5,1,2", "x[0]=3,x[1]=4"),
        ("| t | a | b |\n| 0.5 | 1 | 2 |", "x=2..3"),
        ("t,CH1 (mV),CH2,CH3\n0.5,2000,7,1", "x[0]=CH3,x[1]=CH1"),
        ("t,x[1],probe,spare\n0.5,2,1,7", "x[0]=probe"),
        ("x-axis,1,2,3\nsecond,Volt,Volt,Volt\n0.5,7,1,2", "x[0]=2,x[1]=#4"),
        ("date,t,a,b\n2024-05-01 10:00:00,0.5,1,2", "x=a..b"),
        ("Source,CH1,,0.5,2,1", "x=6..5"),
        ("t,x[0] (V),x[1] (V)\n0.5,1000,2000", "x:mV"),
    ],
)
def test_the_user_says_which_column_is_which(read, text, columns):
    times, values = read(text, columns, x=2)["x"]
    assert (times.tolist(), values.tolist()) == ([0.5], [[1, 2]])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("x", "NAME=COLUMN:UNIT"),
        (3, "NAME=COLUMN:UNIT"),
        ("y=2", "'y', which is no input"),
        ("x[2]=2", "which is no input"),
        ("x=2..3,x[1]=2", r"x\[1\] twice"),
        ("x=2", "1 column, for x"),
        ("x[0]=c", "choose from #1 t, #2 a, #3 b"),
        ("x=2..3:mA", "unknown unit"),
        ("x=2..3:ms", "wrong unit"),
        ("t=1,x=1..2", "both t and x"),
        ("x[0]=a", r"no column for x\[1\]"),
    ],
)
def test_slips_in_the_choice_of_columns(read, columns, message):
    with pytest.raises((ParameterError, FileError), match=message):
        read("t,a,b\n0,1,2", columns, x=2)


WORDS = [
    "t",
    "x",
    "ms",
    "mV",
    "CH1",
    "units",
    "Start",
    "Increment",
    "Vertical Units",
    "#",
    "0",
    "1",
]


@given(
    st.lists(st.sampled_from([*WORDS, *",,,,\n\n\n ()"]), max_size=30),
    st.sampled_from([None, "t=1", "x=2:mV", "t:ms"]),
)
def test_any_text_gives_a_stimulus_or_an_error(tmp_path_factory, parts, columns):
    (path := tmp_path_factory.getbasetemp() / "any.csv").write_text("".join(parts) + "\n0,1\n1,2")
    with contextlib.suppress(NeurotileError), warnings.catch_warnings(action="ignore"):
        times, values = read_stimulus(path, {"x": 1}, columns=columns)["x"]
        assert values.shape == (len(times), 1)
