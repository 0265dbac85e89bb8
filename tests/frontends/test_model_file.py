"""The file of a whole imported model, and the commands that write and score it."""

import json
import zipfile

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import neurotile as nt
from neurotile.cli import main
from neurotile.errors import FileError
from support.onnx_models import every_kind, normal, perceptron, runtime

pytestmark = pytest.mark.filterwarnings("ignore::neurotile.NeurotileWarning")


def invoke(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


@pytest.mark.parametrize("reuse", [False, True])
def test_a_model_loads_whole_without_its_source(reuse, tmp_path):
    path, x = every_kind(reuse).save(tmp_path, ["label", "chances"]), normal(100, 3)
    model = nt.import_onnx(path, x, machine=nt.Machine(4, 2), reuse=reuse, tolerance=0.05)
    model.save(tmp_path / "m.ntm")
    path.unlink()
    loaded, chips = nt.ImportedModel.load(tmp_path / "m.ntm"), {"device": nt.Device.typical()}
    np.testing.assert_array_equal(loaded.predict(x, **chips), model.predict(x, **chips))
    assert loaded.classify(x).tolist() == model.classify(x).tolist()
    assert set(loaded.classify(x)) == {"no", "yes"}
    assert (str(loaded), loaded.configuration) == (str(model), model.configuration)
    tuned = [each.finetune(x, model.classify(x), updates=3) for each in (model, loaded)]
    assert tuned[0].configuration == tuned[1].configuration


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    path, x = perceptron([4, 8, 3]).save(folder), normal(200, 4)
    np.save(folder / "x.npy", x)
    result = invoke("import", path, "--samples", folder / "x.npy", "--out", folder / "m.ntm")
    assert result.exit_code == 0, result.output
    return folder, x, runtime(path, x)[0]


@given(st.integers(0, 10**6), st.integers(1, 255), st.booleans())
def test_a_damaged_file_is_refused_or_unharmed(saved, place, change, cut):
    folder, x, _ = saved
    content = bytearray((folder / "m.ntm").read_bytes())
    content[place := place % len(content)] ^= change
    (path := folder / "bad.ntm").write_bytes(content[:place] if cut else content)
    try:
        outcome = nt.ImportedModel.load(path).predict(x[:2]).tolist()
    except FileError as error:
        outcome = "bad.ntm" in str(error)
    assert outcome in (True, nt.ImportedModel.load(folder / "m.ntm").predict(x[:2]).tolist())


@pytest.mark.parametrize(
    ("tree", "words"),
    [
        ({"format": 2}, "upgrade neurotile"),
        ({"format": 1, "model": {"os.system": ["true"]}}, "damaged"),
        ({"format": 1, "model": {"array": ["|O", [1], 0]}}, "damaged"),
        ({"format": 1, "model": {"array": ["<f8", [10**12], 0]}}, "damaged"),
        ({"format": 1, "model": 3}, "not an imported model"),
    ],
)
def test_other_contents_are_refused(tree, words, tmp_path):
    with zipfile.ZipFile(tmp_path / "m.ntm", "w") as archive:
        archive.writestr("model.json", json.dumps(tree))
        archive.writestr("arrays.bin", bytes(8))
    with pytest.raises(FileError, match=words):
        nt.ImportedModel.load(tmp_path / "m.ntm")


@pytest.mark.parametrize("classes", [True, False])
def test_the_scores_are_those_of_each_seeds_chips(classes, saved):
    folder, x, y = saved
    np.savetxt(folder / "y.csv", y.argmax(axis=1) if classes else y, delimiter=",")
    files = folder / "m.ntm", folder / "x.npy", folder / "y.csv"
    result = invoke("score", *files, "--chips", 3, "--seed", 5, "--out", folder / "scores.csv")
    assert result.exit_code == 0, result.output
    seeds, scores = np.loadtxt(folder / "scores.csv", delimiter=",", skiprows=1).T
    got = nt.ImportedModel.load(files[0]).predict(x, device=nt.Device.typical(), seed=7)
    last = np.mean(got.argmax(1) == y.argmax(1)) if classes else np.sqrt(np.square(got - y).mean())
    assert (seeds.tolist(), scores[2]) == ([5, 6, 7], pytest.approx(last))
    assert ("exact arithmetic: 100.00%" in result.stdout) == classes


def test_the_commands_name_what_is_wrong(saved):
    folder, x, _ = saved
    np.save(folder / "eleven.npy", np.full(len(x), 11))
    model, source, rows = folder / "m.ntm", folder / "model.onnx", folder / "x.npy"
    for arguments, words in (
        (["score", model, rows, folder / "eleven.npy"], "eleven.npy: labels[0] is 11"),
        (["score", model, folder / "eleven.npy", rows], "eleven.npy: x has shape"),
        (["score", source, rows, rows], "--out MODEL.ntm"),
        (["import", source, "--reuse", "--out", folder / "net.toml"], "--out MODEL.ntm"),
    ):
        result = invoke(*arguments)
        assert result.exit_code
        assert words in result.stderr
