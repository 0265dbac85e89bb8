import csv
import json

import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.datasets import dump_svmlight_file, load_digits, load_iris
from sklearn.svm import SVC

from neurotile.cli import main
from neurotile.models.experiments import machine
from neurotile.models.experiments.cascade import load
from neurotile.sim import Sound


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savetxt("iris.csv", np.column_stack(load_iris(return_X_y=True)), delimiter=",")
    return tmp_path


def reproduce(line):
    return CliRunner().invoke(main, ["reproduce", *line.split()])


def tables(folder, line):
    result = reproduce(f"{line} --out table.csv")
    assert result.exit_code == 0, result.output
    parts = (folder / "table.csv").read_text().split("\n\n")
    return [list(csv.DictReader(part.splitlines())) for part in parts]


def test_cascade(folder):
    X, y = load_digits(return_X_y=True)
    X[300:, -1] = 0  # so that the test file looks narrower
    dump_svmlight_file(X[:300], y[:300], "train", zero_based=False)
    dump_svmlight_file(X[300:500], y[300:500], "test", zero_based=False)
    ((single, quick, exact),) = tables(
        folder, "cascade train --test test --positive 8 --plot p.svg"
    )
    expected = SVC().fit(X[:300], y[:300] == 8).score(X[300:500], y[300:500] == 8)
    assert float(exact["test %"]) == pytest.approx(100 * expected)
    assert float(exact["objective"]) == pytest.approx(float(single["objective"]), rel=1e-4)
    assert int(quick["largest solve"]) < int(single["largest solve"]) == 300
    assert "Dual objective" in (folder / "p.svg").read_text()
    assert "Published" in reproduce("cascade iris.csv").output


def test_images_are_odd_against_even():
    X, y = load_digits().images, load_digits().target
    np.savez("digits.npz", x_train=X[:50], y_train=y[:50], x_test=X[50:70], y_test=y[50:70])
    problem = load("digits.npz")
    np.testing.assert_array_equal(problem.X_test, X[50:70].reshape(20, 64) / 16)
    np.testing.assert_array_equal(problem.y, y[:50] % 2)


@pytest.mark.parametrize("typed", ["1", "+1", "1.0"])
def test_a_class_is_found_however_its_number_is_typed(typed):
    problem = load("iris.csv", "iris.csv", positive=typed)
    np.testing.assert_array_equal(problem.y_test, load_iris().target == 1)


def test_newscast(folder):
    rates, mixtures = tables(folder, "newscast iris.csv --nodes 100 --components 3")
    assert float(rates[0]["rate, uniform"]) == pytest.approx(0.303, abs=0.01)
    assert float(rates[0]["cycles, uniform"]) < int(rates[0]["cycles, bound"])
    assert np.ptp([float(row["log-likelihood"]) for row in mixtures]) < 1e-5


def test_kernels_keep_names_as_text(folder):
    rng = np.random.default_rng(0)
    with (folder / "news.jsonl").open("w") as stream:
        for k in range(60):
            topic, word = [("=1+1", "harvest"), ("$x^$", "barrels")][k % 2]
            text = " ".join(rng.permutation([word, "said", "the", *rng.choice(["on", "up"], 3)]))
            story = {"split": "train" if k < 40 else "test", "topics": [topic], "text": text}
            print(json.dumps(story), file=stream)
    (rows,) = tables(folder, "kernels news.jsonl --plot p.png")
    assert [row["category"] for row in rows] == ["'=1+1", "$x^$", "mean"]
    assert [float(cell) for cell in list(rows[2].values())[3:]] == pytest.approx([1] * 7)


def test_machine(folder, monkeypatch):
    small = machine.consensus(3)
    for name in ("svm", "readout", "consensus", "mixture"):  # each has a test of its own
        monkeypatch.setattr(machine, name, lambda *_: small)
    for take in range(4, 8):
        for word, pitch in (("low", 300), ("high", 2000)):
            Sound.sweep(pitch, pitch + 10 * take, 0.2).save(f"words/{word}_tone_{take}.wav")
    (rows,) = tables(folder, "machine --speech words")
    assert (rows[-1]["application"], float(rows[-1]["ideal"])) == ("speech (2 words)", 100)
    assert 95 < float(rows[0]["device, mean"]) < float(rows[0]["ideal"])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("cascade absent", "absent: cannot read it"),
        ("cascade iris.csv --positive 7", "no class '7'"),
        ("cascade iris.csv -C 0", "C must be"),
        ("cascade absent.npz", "absent.npz: cannot read it"),
        ("cascade iris.csv --test named.csv", "the class 'setosa', which iris.csv lacks"),
        ("cascade serial.csv", "a class of its own"),
        ("newscast iris.csv --out iris.csv", "would replace an input"),
        ("newscast iris.csv --out table.png", "use .csv"),
        ("newscast iris.csv --components 200", "at least 200 rows"),
        ("kernels iris.csv", "iris.csv, line 1"),
        ("machine --speech .", "needs recordings"),
    ],
)
def test_refusals(folder, line, message):
    (folder / "named.csv").write_text("5.1,3.5,1.4,0.2,setosa\n")
    (folder / "serial.csv").write_text("".join(f"r{k},{k / 2},{k % 2}\n" for k in range(9)))
    result = reproduce(line)
    assert result.exit_code == 1
    assert message in result.stderr
