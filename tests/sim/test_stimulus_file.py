import numpy as np
import pytest

from neurotile.errors import FileError, NeurotileWarning
from neurotile.sim.stimulus_file import read_stimulus


@pytest.fixture
def read(tmp_path):
    def read(text, **sizes):
        (tmp_path / "in.csv").write_text(text, encoding="utf-8")
        return read_stimulus(tmp_path / "in.csv", sizes)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "t,x[0],x[1],y\n0,1,2,3\n0.5,4,5,6\n",
        "Y[0];X [1];Time;x[0]\n3;2;0;1\n6;5;0,5;4\n",
        "t (ms),x[0] (mV),x[1] [V],y/V\n0,1000,2,3\n500,4000,5,6\n",
        "time_us,x_0,x_1,y\n0,1,2,3\n5e5,4,5,6\n",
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
        "time\tV(n001)\n-1e-3\t1\n1e-3\t2\n",
        "-1.0e-03  1.0e+00 \n 1.0e-03  2.0e+00 \n",
        f"{PAGE}0\t-1e-3\t1.0\t\n\f\n{PAGE}1\t1e-3\t2.0\t\n",
    ],
)
def test_instrument_exports(read, text):
    times, values = read(text, x=1)["x"]
    np.testing.assert_allclose(np.column_stack([times, values]), [[-1e-3, 1], [1e-3, 2]])


@pytest.mark.parametrize("text", ["t,CH1,CH2\n0,1,2\n1,3,4", "0 1 0 2\n1 3 1 4", "0,1,2\n1,3,4"])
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
        ("t,CH1\n0,1\n", "1 columns of volts for 2"),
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
