"""The workbench's web application: whom it admits, what it refuses, and what it writes."""

import shlex

import pytest
from click.testing import CliRunner

import neurotile as nt
from neurotile.cli import main
from neurotile.compiler import Constraints

GAIN = {"kind": "gain", "neuron": "h[1]", "source": "x[0]", "path": 0, "value": 1}
SINE = {"kind": "input", "name": "x[1]", "shape": "sine"}
WAVE = {"low": 0, "high": 2, "frequency": 90}
SAVE = {"what": "bits", "name": "a.ntc"}


@pytest.fixture
def unchanged(bench, tmp_path):
    setup, trace = bench.setup, bench.trace
    yield
    assert (bench.setup, bench.trace, bench.revision, bench.earlier) == (setup, trace, 0, [])
    assert list(tmp_path.iterdir()) == []


@pytest.mark.usefixtures("unchanged")
def test_only_the_page_itself_is_admitted(client):
    for headers, status, reason in (
        ({"Authorization": ""}, 403, "token is missing or wrong"),
        ({"Authorization": "Bearer secreté"}, 403, "token is missing or wrong"),
        ({"Origin": "http://elsewhere.example"}, 403, "another origin"),
        ({"Origin": "http://localhost:81"}, 403, "another origin"),
        ({"Origin": "null"}, 403, "another origin"),
        ({"Host": "rebound.example", "Origin": "http://rebound.example"}, 400, "not trusted"),
    ):
        for reply in (
            client.post("/change", json=GAIN, headers=headers),
            client.post("/save", json=SAVE, headers=headers),
            client.get("/state", headers=headers),
            client.get("/settings?name=h[0]", headers=headers),
        ):
            assert (reply.status_code, reason in reply.json["error"]) == (status, True)
            assert "Access-Control-Allow-Origin" not in reply.headers
    assert [client.get(f"/{ask}").status_code for ask in ("", "?token=x")] == [403, 403]
    page = client.get("/?token=secret", headers={"Origin": "http://localhost"})
    assert (page.status_code, page.mimetype) == (200, "text/html")
    assert page.headers["Content-Security-Policy"] == "frame-ancestors 'none'"


@pytest.mark.usefixtures("unchanged")
def test_a_bad_change_is_refused_in_words(client):
    pins = {"kind": "pins", "neurons": {}, "pads": {}, "hold": False}
    for body, reason in (
        (GAIN | {"value": "2"}, "the gain from x[0] to h[1] must be a finite number"),
        (GAIN | {"value": float("nan")}, "not nan"),
        (GAIN | {"value": 10**400}, "from -640 to 640"),
        (GAIN | {"value": True}, "not True"),
        (GAIN | {"value": 639}, "neuron"),  # every line of the tile, and one more
        (GAIN | {"neuron": "h[2]"}, "'h' ends at h[1]"),
        (GAIN | {"neuron": ["h"]}, "names no single element"),
        (GAIN | {"source": "y[0]"}, "h[1] does not hear 'y[0]'"),
        (GAIN | {"path": "0"}, "path must be a whole number"),
        (GAIN | {"kind": "tau", "value": 9}, "from 0.005 to 0.5, not 9"),
        (GAIN | {"kind": "gian"}, "did you mean 'gain'"),
        (GAIN | {"colour": 1}, "'gain' takes"),
        (GAIN | {"revision": 7}, "another tab"),
        ({"kind": "threshold", "neuron": "x[0]", "value": 1}, "no population 'x'"),
        ({"kind": "chips", "device": "/etc/hostname", "seed": 0}, "'ideal', 'typical'"),
        ({"kind": "chips", "device": "typical", "seed": -1}, "seed must be"),
        (SINE | {"settings": WAVE | {"frequency": 1e6, "high": None}}, "the high of x[1] (V)"),
        (SINE | {"settings": {}}, "takes low, high, frequency"),
        (SINE | {"settings": WAVE | {"frequency": 0}}, "Hz, not 0"),
        (pins | {"neurons": {"h[0]": [2, 0]}}, "the row of h[0]"),
        (pins | {"neurons": {"g[0]": [0, 0]}}, "no population 'g'"),
        (pins | {"pads": 3}, "pads"),
        ({"kind": "undo"}, "nothing to undo"),
        ([], "a request must be"),
    ):
        reply = client.post("/change", json=body)
        assert reply.status_code in (400, 409), body
        assert reason in reply.json["error"]
    assert client.post("/change", data="{", content_type="application/json").status_code == 400
    assert client.post("/change", data="kind=undo").status_code == 415
    assert client.post("/change", json="x" * (1 << 24)).status_code == 413
    assert client.get("/change").status_code == 405


@pytest.mark.usefixtures("unchanged")
def test_a_name_that_is_not_a_plain_file_of_its_kind_is_refused(client, tmp_path):
    outside = str(tmp_path.parent / "a.ntc")
    for name in ("../a.ntc", outside, "sub/a.ntc", "..\\a.ntc", ".a.ntc", "-a.ntc", "a.py", "", 3):
        reply = client.post("/save", json=SAVE | {"name": name})
        assert (reply.status_code, "name" in reply.json["error"]) == (400, True)
    assert "shorten" in client.post("/save", json=SAVE | {"name": "字" * 90 + ".ntc"}).json["error"]
    assert "what to save" in client.post("/save", json=SAVE | {"what": "all"}).json["error"]
    assert not (tmp_path.parent / "a.ntc").exists()


def test_a_file_is_replaced_only_if_the_user_agrees_and_never_through_a_link(client, tmp_path):
    (tmp_path / "a.ntc").write_text("mine")
    (tmp_path / "b.ntc").symlink_to("a.ntc")
    assert client.post("/save", json=SAVE).json["conflict"] == "exists"
    linked = client.post("/save", json=SAVE | {"name": "b.ntc", "replace": True})
    assert "is a link" in linked.json["error"]
    assert (tmp_path / "a.ntc").read_text() == "mine"
    assert client.post("/save", json=SAVE | {"replace": True}).status_code == 200
    assert nt.Configuration.load(tmp_path / "a.ntc").machine == nt.Machine(2, 2)


def test_the_commands_that_come_with_saved_files_repeat_the_run(
    client, bench, tmp_path, monkeypatch
):
    def save(what, name):
        return client.post("/save", json={"what": what, "name": name}).json["message"]

    def run(message, *more):
        words = shlex.split(message.splitlines()[-1])[1:]
        assert CliRunner().invoke(main, [*words, *more]).exit_code == 0

    def gap(message):
        run(message, "--out", "again.npz")
        return max(abs(nt.Trace.load("again.npz")[k] - bench.trace[k]).max() for k in "hy")

    monkeypatch.chdir(tmp_path)
    pins = {"kind": "pins", "neurons": {"y[0]": [1, 1]}, "pads": {}, "hold": False}
    for body in (GAIN, SINE | {"settings": WAVE}, pins):
        assert client.post("/change", json=body).status_code == 200
    assert "The inputs have changed" in save("bits", "early.ntc")
    assert "The network has changed" in save("constraints", "early.toml")
    save("inputs", "my inputs.csv")
    assert gap(save("network", "my net.toml")) < 1e-4
    run(save("constraints", "pins.toml"))
    assert nt.Configuration.load("my net.ntc") == bench.setup.design.config
    assert Constraints.load("pins.toml").neurons == {"y[0]": (1, 1)}
    client.post("/change", json={"kind": "chips", "device": "typical", "seed": 5})
    assert gap(save("bits", "tuned.ntc")) < 1.1e-3  # one code of the ADC
    save("trace", "trace.csv")
    assert nt.Trace.load("trace.csv")["y"] == pytest.approx(bench.trace["y"], abs=1e-6)
    assert len(list(tmp_path.iterdir())) == 9


def test_a_stimulus_that_was_saved_over_is_not_offered_again(client):
    assert "x.csv" in client.post("/save", json=SAVE).json["message"]
    client.post("/save", json={"what": "trace", "name": "x.csv"})
    assert "x.csv" not in client.post("/save", json=SAVE | {"name": "b.ntc"}).json["message"]
