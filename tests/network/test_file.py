from contextlib import nullcontext

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from neurotile.errors import FileError
from neurotile.network import Network

WEIGHTS = [[1, 0], [0, 1], [0.5, 0.25]]
FORMAT_1 = f"""\
format = 1

[inputs.x]
size = 2

[populations.h]
size = 3
threshold = 0.5

[[connections]]
from = "x"
to = "h"
tau = 0.005
weights = {WEIGHTS}
"""


def load(folder, old="", new=""):
    (folder / "net.toml").write_text(FORMAT_1.replace(old, new))
    return Network.load(folder / "net.toml")


def content(net):
    return (
        [(each.name, each.size) for each in net.inputs.values()],
        [(p.name, p.threshold.tolist(), p.floor.tolist()) for p in net.populations.values()],
        [
            (
                c.source.name,
                c.target.name,
                c.tau,
                [part.tolist() for part in sparse.find(c.weights)],
            )
            for c in net.connections
        ],
    )


def test_format_1_reads_and_is_written_the_same(tmp_path):
    net = load(tmp_path)
    assert net.connections[0].weights.toarray().tolist() == WEIGHTS
    assert (net.connections[0].tau, net["h"].threshold[2]) == (0.005, 0.5)
    net.save(tmp_path / "again.toml")
    assert (tmp_path / "again.toml").read_text() == FORMAT_1


@given(st.integers(0, 2**32), st.sampled_from([1, 5, 40, 90]), st.sampled_from([0, 0.02, 0.5, 1]))
def test_round_trip_is_exact(tmp_path_factory, seed, size, density):
    rng = np.random.default_rng(seed)
    net = Network()
    net.input("Ω.in", 3)
    net.population("z", size, threshold=rng.normal(size=size), floor=rng.random())
    net.population("a", 2)
    for source, tau in (("Ω.in", None), ("z", rng.random()), ("a", 1e-22)):
        shape = (size, net[source].size)
        weights = rng.normal(size=shape) * 10.0 ** rng.integers(-30, 30, shape)
        net.connect(source, "z", weights * (rng.random(shape) < density), tau=tau)
    net.save(path := tmp_path_factory.getbasetemp() / "round.toml")
    assert content(Network.load(path)) == content(net)


def test_a_million_regular_weights_make_a_small_file(tmp_path):
    net = Network()
    net.population("p", 100_000)
    bands = sparse.diags(np.linspace(0.1, 1, 10), range(10), shape=(100_000, 100_000))
    net.connect("p", "p", bands)
    net.save(path := tmp_path / "big.toml")
    assert path.stat().st_size < 100_000
    assert (Network.load(path).connections[0].weights != bands).nnz == 0
    lines = path.read_text().splitlines()
    path.write_text("\n".join(lines[:-3] + lines[-2:]))
    with pytest.raises(FileError, match="packed is damaged"):
        Network.load(path)


@pytest.mark.parametrize(
    "weights",
    [
        '"w.npy"',
        '"w.npz"',
        "{entries = [[0, 0, 1], [1, 1, 1], [2, 0, 0.5], [2, 1, 0.25]]}",
        '{packed = "eJxjZGBgYARiJgYIALH/AwEjAwx8sEelH0DpC/YA2zoIjw=="}',
    ],
)
def test_other_forms_of_weights(tmp_path, weights):
    np.save(tmp_path / "w.npy", WEIGHTS)
    sparse.save_npz(tmp_path / "w.npz", sparse.csr_array(WEIGHTS))
    net = load(tmp_path, str(WEIGHTS), weights)
    assert net.connections[0].weights.toarray().tolist() == WEIGHTS


@pytest.mark.parametrize(
    "text",
    [
        "1,0\n0,1\n0.5,0.25\n",
        "Weights\n\nleft;right\n1;0\n0;1\n0,5;0,25\n",
        "X[1],x[0]\n0,1\n1,0\n0.25,0.5\n",
        ",x[1],x[0]\nh[2],0.25,0.5\nh[0],0,1\nh[1],1,0\n",
        "x[1],x[0]\n# gains, measured\n0,1\n1,0\n0.25,0.5\n",
        "x[1],x[0]\nV/V,V/V\n0,1\n1,0\n0.25,0.5\n",
        "Weights\n# x[1] x[0]\n# gains\n0,1\n1,0\n0.25,0.5\n",
        ",x_1,v(x_0)\n# gains\nh_2,0.25,0.5\nH 0,0,1\nh(1),1,0\n",
        "x2,x1\n0,1\n1,0\n0.25,0.5\n",
        "x1,bias\n1,0\n0,1\n0.5,0.25\n",
        ",h_0,h_2,h_1\nx_1,0,0.25,1\nx_0,1,0.5,0\n",
        ",0,1\n0,1,0\n1,0,1\n2,0.5,0.25\n",
        ",0,1\na,1,0\nb,0,1\nc,0.5,0.25\n",
    ],
)
def test_weight_tables(tmp_path, text):
    (tmp_path / "w.csv").write_text(text)
    net = load(tmp_path, str(WEIGHTS), '"w.csv"')
    assert net.connections[0].weights.toarray().tolist() == WEIGHTS


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format = 1", "", "must start with `format = 1`"),
        ("format = 1", "format = 2\nnovel = 1", "format 2 is newer"),
        ("format = 1", "format = true", "format must be 1"),
        ("threshold", "treshold", r"\[populations.h\]: unknown key 'treshold'; did you mean 'thr"),
        ("populations.h", "population.h", "did you mean 'populations'"),
        ("populations.h", "populations.a.h", "dots in quotes"),
        ("[[connections]]", "[connections]", "double brackets"),
        ("size = 2", "", "'size' is missing"),
        ('to = "h"', 'to = "g"', "connection 1: no input or population is named 'g'"),
        ('to = "h"', "to = [1]", r"is named \[1\]"),
        ("0.25", "nan", r"not nan at \[2, 1\]"),
        ("0.005", '"5 ms"', "tau from 'x' to 'h'"),
        (str(WEIGHTS), '"absent.csv"', "absent.csv: cannot read"),
        (str(WEIGHTS), '"pickle.npy"', "not one plain array"),
        (str(WEIGHTS), '"labels.csv"', r"lack 'x\[1\]'"),
        (str(WEIGHTS), "{entries = [[3, 0, 1]]}", "from 0 to 2"),
        (str(WEIGHTS), "{entries = [[0, 0, 1], [0, 0, 2]]}", "given twice"),
        (str(WEIGHTS), "{}", "either"),
    ],
)
def test_faults_name_the_file_and_the_place(tmp_path, old, new, message):
    np.save(tmp_path / "pickle.npy", np.array(WEIGHTS, dtype=object))
    (tmp_path / "labels.csv").write_text("x[0],x[2]\n1,0\n0,1\n1,1\n")
    with pytest.raises(FileError, match=f"net.toml.*{message}"):
        load(tmp_path, old, new)


@pytest.mark.parametrize("header", ["x_1,x_1", "bias,x_0", "x[1],x[2]", "a[0],a[1]", "x_1,x_0,x_2"])
def test_labels_that_do_not_name_each_element_once(tmp_path, header):
    (tmp_path / "w.csv").write_text(f"{header}\n# gains\n1,0\n0,1\n1,1\n")
    with pytest.raises(FileError, match="each must appear once"):
        load(tmp_path, str(WEIGHTS), '"w.csv"')


@pytest.mark.filterwarnings("error", "default::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize(
    ("source", "table", "doubt"),
    [
        ("x", "in0,in1\n1,2\n3,4", None),
        ("x", "# h1, layer\n1,2\n3,4", None),
        ("x", ",h0,h1\nx0,1,3\nx1,2,4", None),
        ("x", "in1,in0\n1,2\n3,4", "labels in1, in0 name no element of 'x'"),
        ("x", "n10,1,2\nn9,3,4", "labels n10, n9 name no element of 'h'"),
        ("x", "h0,h1\n1,3\n2,4", "by the label 'h0', its rows are read as the sources"),
        ("h", "to/from,h0,h1\nh0,1,2\nh1,3,4", None),
        ("h", "from/to,h0,h1\nh0,1,2\nh1,3,4", "headed 'from/to', but are read as the targets"),
    ],
)
def test_labels_that_leave_a_square_table_in_doubt(tmp_path, source, table, doubt):
    (tmp_path / "w.csv").write_text(table)
    (tmp_path / "net.toml").write_text(
        "format = 1\ninputs.x.size = 2\npopulations.h.size = 2\n"
        f'connections = [{{from = "{source}", to = "h", weights = "w.csv"}}]'
    )
    with pytest.warns(UserWarning, match=doubt) if doubt else nullcontext():
        net = Network.load(tmp_path / "net.toml")
    assert net.connections[0].weights.toarray().tolist() == [[1, 2], [3, 4]]


def test_weights_in_decibels_are_queried(tmp_path):
    (tmp_path / "w.csv").write_text("# gains in dB\n1,0\n0,1\n1,1\n")
    with pytest.warns(UserWarning, match="line 1: this mentions db"):
        load(tmp_path, str(WEIGHTS), '"w.csv"')


def test_labels_put_a_table_in_order_from_any_column(tmp_path):
    (tmp_path / "w.csv").write_text("x[1],x[0],\n6,5,h[2]\n2,1,h[0]\n4,3,h[1]\n")
    weights = load(tmp_path, str(WEIGHTS), '"w.csv"').connections[0].weights
    assert weights.toarray().tolist() == [[1, 2], [3, 4], [5, 6]]
