"""`neurotile view --live`, worked in headless Chromium."""

import socket
from urllib.parse import urlsplit

import psutil
import pytest
from click.testing import CliRunner

import neurotile as nt
from neurotile.cli import main
from neurotile.machine import Symbols
from support.browser import chromium, drag, find, locate, pixels, require_chromium, show, workbench

BEFORE = (240, 162, 74)


@pytest.fixture
def tab():
    require_chromium()
    with chromium(1100, 900, offline=False) as browser:
        tab, faults = browser.new_page(), []
        tab.on("pageerror", faults.append)
        yield tab
    assert not faults


def settle(tab):
    tab.wait_for_selector("body[aria-busy=false] #editor[aria-busy=false]", state="attached")


def enter(tab, label, text):
    tab.get_by_label(label, exact=True).fill(text)
    tab.keyboard.press("Enter")
    settle(tab)


def reading(tab):
    return float(tab.inner_text("#place").split()[-2])


def test_a_sitting_at_the_workbench(tab, net, tmp_path):
    net.save(tmp_path / "net.toml")
    (tmp_path / "x.csv").write_text("t,x[0],x[1]\n0,2,1\n0.05,2,1\n")
    with workbench(tmp_path, "net.toml", "--input", "x.csv", "--rows", 2, "--columns", 2) as url:
        (server,) = [k for k in psutil.Process().children() if "--live" in k.cmdline()]
        assert [tuple(k.laddr) for k in server.net_connections()][-1] == (
            "127.0.0.1",
            urlsplit(url).port,
        )
        show(tab, url)
        find(tab, "h[1]")
        assert not (pixels(tab, "#trace") == BEFORE).all(axis=2).any()
        enter(tab, "Gain from x[0]", "1.03")
        assert reading(tab) == 2.5
        assert "chips: 1" in tab.inner_text("#settings")
        assert (pixels(tab, "#trace") == BEFORE).all(axis=2).sum() > 200
        assert tab.inner_text("#watched").startswith("y[0] changed by up to 1")
        assert tab.evaluate("document.activeElement.ariaLabel") == "Gain from x[0]"

        enter(tab, "Gain from x[0]", "1e9")
        assert "from -640 to 640, not 1000000000" in tab.inner_text("#message")
        assert (tab.get_by_label("Gain from x[0]").input_value(), reading(tab)) == ("1.03", 2.5)
        enter(tab, "Threshold (V)", "1")
        assert reading(tab) == 2
        tab.keyboard.press("Control+z")
        settle(tab)
        assert reading(tab) == 2.5

        tab.click("#watch")
        find(tab, "x[1]")
        tab.get_by_label("Signal").select_option("constant")
        enter(tab, "level (V)", "0.25")
        assert (reading(tab), "h[1]" in tab.inner_text("#watched")) == (0.25, True)
        find(tab, "y[0]")
        tab.get_by_label("Filter from h[1] (ms)").fill("")
        tab.keyboard.press("Enter")
        settle(tab)
        row, column = (1 - int(k) for k in tab.inner_text("#place").replace(",", "").split()[1:3])
        drag(tab, locate(tab, "y[0]"), locate(tab, [3 * column + 1.5, 2 * row + 1.5]))
        settle(tab)
        assert tab.inner_text("#place") == f"tile {row}, {column} · 1.750\xa0V"
        tab.select_option("#chips select", "typical")
        settle(tab)
        assert 1e-3 < abs((flawed := reading(tab)) - 1.75) < 0.3

        tab.reload()
        tab.wait_for_selector("body[data-ready]")
        assert "y[0]" in tab.inner_text("#pins")
        tab.click("#files button")
        assert "Wrote tuned.ntc" in tab.locator("#saved:visible").inner_text()
    config, chips = nt.Configuration.load(tmp_path / "tuned.ntc"), nt.Device.typical()
    again = nt.simulate(config, {"x": [2, 0.25]}, 0.05, device=chips)
    assert again["y"][-1, 0] == pytest.approx(flawed, abs=0.01)  # the noise of another frame
    tab.click("#undo")
    settle(tab)
    assert "does not answer" in tab.inner_text("#message")


def test_nothing_is_lost_while_the_server_is_busy(tab, client, bench, tmp_path):
    held = []

    def serve(route):
        sent = route.request
        kind = "application/json"
        reply = client.open(sent.url, method=sent.method, data=sent.post_data, content_type=kind)
        route.fulfill(status=reply.status_code, body=reply.data, content_type=reply.content_type)

    def release(count):
        for _ in range(count):
            while not held and tab.get_attribute("body", "aria-busy") == "true":
                tab.wait_for_timeout(5)
            serve(held.pop())
        settle(tab)

    def put(label, text, key="Tab"):
        tab.get_by_label(label, exact=True).fill(text)
        tab.keyboard.press(key)

    tab.route("**/*", lambda to: serve(to) if to.request.method == "GET" else held.append(to))
    show(tab, "http://localhost/?token=secret")
    for name in ("h[0]", "y[0]"):
        find(tab, name)
        tab.click("#pin-tile button")
    release(2)
    assert list(bench.setup.design.pins.neurons) == ["h[0]", "y[0]"]

    find(tab, "h[1]")
    put("Gain from x[0]", "1e9")
    put("Gain from x[1]", "2")
    put("Threshold (V)", "0.75", "End")
    tab.set_viewport_size({"width": 390, "height": 400})
    tab.evaluate("scrollTo(0, 700)")
    release(2)
    assert "not 1000000000" in tab.inner_text("#message")  # though a good change followed
    assert 0 <= tab.locator("#message").bounding_box()["y"] < 300
    boxes = tab.locator("#editor input").evaluate_all("all => all.map((box) => box.value)")
    assert boxes == ["0.75", "0.5", "", "2", ""]
    tab.keyboard.press("Control+z")  # it takes back the typing, and not the gain
    assert (tab.get_attribute("body", "aria-busy"), held) == ("false", [])

    tab.select_option("#chips select", "typical")
    put("seed", "7", "End")
    release(1)
    tab.keyboard.press("Enter")
    release(1)
    assert (bench.setup.device, bench.setup.seed) == ("typical", 7)

    for name in ("tuned.ntc", "other.ntc"):
        (tmp_path / name).write_text("mine")
    tab.on("dialog", lambda question: question.accept())
    tab.click("#files button")
    put("The file's name", "other.ntc")
    release(2)
    assert (tmp_path / "other.ntc").read_text() == "mine"
    assert nt.Configuration.load(tmp_path / "tuned.ntc") == bench.setup.design.config


def test_names_stay_text_on_the_live_page(tab, net, tmp_path):
    name = '</script><img src=x onerror="throw 1">/* PANEL */ &name=#é'
    config = nt.compile(net)
    h, y = config.symbols.populations.values()
    symbols = Symbols({"__proto__": 2}, {name: h, "<b>": y}, config.symbols.pads)
    nt.Configuration(config.machine, config.bits, symbols).save(tmp_path / "<i>.ntc")
    with workbench(tmp_path, "<i>.ntc") as url:
        show(tab, url)
        find(tab, f"{name}[1]")
        enter(tab, "Threshold (V)", "-1")
        assert (tab.text_content("#name"), reading(tab)) == (f"{name}[1]", 1)
        assert tab.inner_text("#watched").startswith("<b>[0] changed")
        assert (tab.title(), tab.get_attribute("#undo", "title")) == (
            "<i>.ntc",
            f"threshold of {name}[1]",
        )
        assert tab.locator("img").count() == 0
        assert "network" not in tab.inner_text("#files select")


def test_flags_that_cannot_work_are_refused(net, tmp_path):
    net.save(source := tmp_path / "net.toml")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for flags, reason in (
            ("--port 8000", "need --live"),
            ("--live --out a.html", "leave --out out"),
            ("--live --backend rtl --serial x", "not both"),
            (f"--live --serial {tmp_path}/absent", "absent"),
            (f"--live --port {taken.getsockname()[1]}", "in use; leave --port out"),
        ):
            result = CliRunner().invoke(main, ["view", str(source), *flags.split()])
            assert (result.exit_code > 0, reason in result.output) == (True, True), result.output
