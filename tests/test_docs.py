"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import subprocess
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from neurotile.cli import main
from support.benches import users_environment

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIALS = [page for page in PAGES if page.name.startswith("tutorial-")]
BLOCK = re.compile(r"^```(?P<language>\w*)\n(?P<code>.*?)^```", re.MULTILINE | re.DOTALL)


def text(page):
    return page.read_text(encoding="utf-8")


def execute(block, page, names):
    padding = "\n" * block.string.count("\n", 0, block.start("code"))  # keeps the line numbers
    exec(compile(padding + block["code"], page, "exec"), names)


def blocks(page, language):
    return [each for each in BLOCK.finditer(text(page)) if each["language"] == language]


def commands(code):
    """The words of each command in a shell script."""
    code = re.sub(r"\[(--.*?)\]", r"\1", code)  # optional flags
    lines = code.replace("\\\n", " ").replace("&&", "\n").splitlines()
    return [words for line in lines if (words := shlex.split(line, comments=True))]


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page, "python") and page not in TUTORIALS],
    ids=lambda page: page.name,
)
def test_the_examples_of_a_page_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        execute(block, page, names)


def run_without_a_board(words):
    if words[0] != "neurotile":
        subprocess.run(words, env=users_environment(), check=True)
    elif not {"--program", "--port"} & set(words):
        short = ["--export"] * (words[1] == "build")  # `make builds` runs the FPGA tools
        result = CliRunner().invoke(main, words[1:] + short)
        assert (result.exit_code, result.stderr) == (0, ""), result.output


@pytest.mark.parametrize("page", TUTORIALS, ids=lambda page: page.name)
def test_a_tutorial_works_in_an_empty_folder_and_prints_what_it_says(
    page, tmp_path, monkeypatch, capfd
):
    monkeypatch.chdir(tmp_path)
    names, promised = {"__name__": "__main__"}, []
    for block in BLOCK.finditer(source := text(page)):
        if block["language"] == "python":
            execute(block, page, names)
        elif block["language"] == "sh":
            for words in commands(block["code"]):
                run_without_a_board(words)
        else:  # text for the file that the sentence before it names
            name = re.search(r"`(\S+)`:\s*\Z", source[: block.start()])[1]
            with Path(name).open("a") as file:
                file.write(block["code"])
        promised += re.findall(r"  # (\[.*|TESTS=.*)", block["code"])
    printed = capfd.readouterr().out
    assert promised
    assert [each for each in promised if each not in printed] == []


def parse(words, command=main):
    """Check a command's flags and their values, without running it."""
    while isinstance(command, click.Group):
        command, words = command.commands[words[0]], words[1:]
    command.make_context(command.name, words).close()


def test_every_command_in_the_manual_has_valid_flags():
    with pytest.raises(click.UsageError):
        parse(["run", "net.toml", "--devise", "typical"])
    scripts = [block["code"] for page in PAGES for block in blocks(page, "sh")]
    lines = [words for code in scripts for words in commands(code) if words[0] == "neurotile"]
    assert len(lines) > 30
    for words in lines:
        parse(words[1:])


def anchors(page):
    headings = re.findall(r"^#+ (.*)", text(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", text(page), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in text(PAGES[0])] == []
