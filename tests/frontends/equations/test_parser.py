"""The reader of formulas, against SymPy and Python's own arithmetic."""

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

from neurotile.errors import ParameterError
from neurotile.frontends.equations.parser import parse
from neurotile.frontends.equations.system import expression

AT = {"x": np.float64(0.7), "y": np.float64(-1.3), "t": np.float64(2.0)}


def read(text):
    return parse("the formula", text, ["x", "y"], {})


def joined(parts):
    pair = st.tuples(parts, st.sampled_from(["{} + {}", "{} - {}", "{}*{}", "max({}, {})"]), parts)
    forms = ["-{}", "({})**2", "sin({})", "1/(2 + tanh({}))", "sqrt(1 + abs({}))", "2**cos({})"]
    return pair.map(lambda p: p[1].format(p[0], p[2])) | st.builds(
        str.format, st.sampled_from(forms), parts
    )


formulas = st.recursive(st.sampled_from(["x", "y", "t", "3", "0.5", "pi"]), joined, max_leaves=10)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(formulas)
def test_any_formula_has_the_value_that_python_gives_it(text):
    names = {name: getattr(np, name) for name in ("sin", "cos", "tanh", "sqrt", "pi")}
    wanted = eval(text, names | AT)
    assert read(text)(AT) == pytest.approx(wanted, rel=1e-9, abs=1e-9)
    assert read(str(read(text)))(AT) == pytest.approx(wanted, rel=1e-3, abs=1e-3)


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("-x^2", -0.49),
        ("2**3**2/4/2", 64),
        ("x² \u2212 2×y", 3.09),
        ("e^x * 1e-1 + .5", np.exp(0.7) / 10 + 0.5),
        ("(y**2)**0.5", 1.3),
        ("min(x, y, 0) + hypot(3, 4) + log10(100*x/0.7)", 5.7),
        ("x(t)*step(t - 1)", 0.7),
    ],
)
def test_the_usual_spellings(text, wanted):
    assert read(text)(AT) == pytest.approx(wanted)


def test_sympy_keeps_its_constants_apart_from_symbols_of_the_same_name():
    x, energy, t = sympy.symbols("x E t")
    given = sympy.E * energy + sympy.Abs(sympy.Function("y")(t)) * sympy.Max(x, 0) ** 2 / 3
    found = expression("it", given, ["x", "y", "E"], {})(AT | {"E": 2.0})
    assert found == pytest.approx(2 * np.e + 1.3 * 0.49 / 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("-k*x", "'k' is unknown; give it an equation"),
        ("-e*x", "'e' is unknown"),
        ("sine(x)", "no function 'sine'; did you mean 'sin'"),
        ("x(1 - y)", r"write x\*\(...\) for a product"),
        ("2x", r"character 2 .* write \* for a product"),
        ("1,5*x", "write decimals with a point"),
        ("(x + 1", "ends where a closing bracket"),
        ("sin(x, y)", "takes 1 argument"),
        ("x/(2 - 2)", r"'x/\(2 - 2\)' has no finite value"),
        ("9**9**9**9", "no finite value"),
        ("(" * 500 + "x" + ")" * 500, "nested over 40 deep"),
        ("x+" * 6000 + "x", "the limit is 10,000"),
        ("max(y," * 30 + "x" + ")" * 30 + "+" + "min(" * 30 + "x" + ",y)" * 30, "over 2,000 parts"),
    ],
    ids=range(13),
)
def test_bad_text_names_the_term_and_the_remedy(text, message):
    with pytest.raises(ParameterError, match=message):
        read(text)


def test_text_is_never_run(tmp_path):
    path = tmp_path / "made"
    for text in (f"open('{path}', 'w')", f"__import__('os').mkdir('{path}')", "x.__class__"):
        with pytest.raises(ParameterError):
            read(text)
    assert not path.exists()
