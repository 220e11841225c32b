"""The examples in the manual and the case studies still give what they show."""

import doctest
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import drlexact as dx
from drlexact.cli.main import parser

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
STUDIES = sorted(
    page.with_suffix(".py") for page in ROOT.glob("case_studies/*.md") if page.stem != "README"
)
ENVIRONMENT = os.environ | {"PYTHONPATH": str(ROOT), "PYTHONUTF8": "1"}
PROGRAMS = f'python() {{ "{sys.executable}" "$@"; }}; drlexact() {{ python -m drlexact "$@"; }}; '


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def shell(command):
    run = subprocess.run(["bash", "-c", PROGRAMS + command], env=ENVIRONMENT, capture_output=True)
    return (run.stderr + run.stdout).decode().replace("\r\n", "\n")


def console(command, cli):
    """What a command prints. One that needs no shell runs in this process, which is quicker."""
    if plain := re.fullmatch(r"drlexact ([^|>$*]*?)( 2>/dev/null)?", command):
        run = cli(*shlex.split(plain[1], comments=True))
        return run.out if plain[2] else run.err + run.out
    return shell(command)


@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if {"console", "pycon"} & dict(blocks(p)).keys()],
    ids=lambda page: page.name,
)
def test_examples(page, cli):
    names = {}
    for language, text in blocks(page):
        if file := re.match(r"(?:#|//) (\w+\.(?:yaml|py|nm|props|csv))\n", text):
            Path(file[1]).write_text(text, encoding="utf-8")
        elif language == "pycon":
            example = doctest.DocTestParser().get_doctest(text, names, page.name, None, 0)
            assert not doctest.DocTestRunner().run(example, clear_globs=False).failed
            names = example.globs
        elif language == "console":
            for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.M):
                printed = console(command, cli)
                assert printed == shown or (
                    shown.endswith("...\n") and printed.startswith(shown[:-4])
                )


@pytest.mark.parametrize("script", STUDIES, ids=lambda script: script.stem)
def test_case_study(script, tmp_path):
    for figure in script.parent.glob(f"{script.stem}*.svg"):  # The script must replace its own.
        shutil.copyfile(figure, tmp_path / figure.name)
    printed = shell(f'python "{script}" --quick --into "{tmp_path}"').splitlines()
    shown = dict(blocks(script.with_suffix(".md")))["text"].splitlines()
    assert len(printed) > 2 and [line for line in printed if line not in shown] == []
    assert (tmp_path / f"{script.stem}.svg").read_text(encoding="utf-8").startswith("<svg")


def test_links_lead_somewhere():
    for page in [*PAGES, *ROOT.glob("case_studies/*.md")]:
        for name, anchor in re.findall(
            r"\]\(([\w./]*)#?([\w-]*)\)", page.read_text(encoding="utf-8")
        ):
            text = (page.parent / name if name else page).read_text(encoding="utf-8")
            headings = re.findall(r"^#+ (.*)", text.lower(), re.M)
            assert not anchor or anchor in [
                re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings
            ]


def test_the_references_are_complete():
    api, commands = (
        (ROOT / f"docs/{name}.md").read_text(encoding="utf-8") for name in ("api", "commands")
    )
    assert [name for name in dx.__all__ if not re.search(rf"\b{name}\b", api)] == []
    listed = re.findall(r"^    (\w+)", parser().format_help(), re.M)
    assert len(listed) > 10 and all(f"| `{command}" in commands for command in listed)
