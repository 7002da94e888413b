"""The manual's examples, links and API reference.

A code block marked `title=NAME` is written to a file, and one marked `run` must succeed.
"""

import re
import runpy
import shlex
import subprocess
import sys
from types import SimpleNamespace

import pytest

from support import ROOT

EXAMPLE_BLOCK = re.compile(r"^```(\w+) (title=\S+|run)\n(.*?)^```", re.MULTILINE | re.DOTALL)
CODE_BLOCK = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\(([\w./-]*)(?:#([\w-]+))?\)")
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLE_PAGES = [page for page in PAGES if EXAMPLE_BLOCK.search(page.read_text())]

api = SimpleNamespace(**runpy.run_path(str(ROOT / "docs" / "generate_api.py")))


@pytest.mark.parametrize("page", EXAMPLE_PAGES, ids=lambda page: page.stem)
def test_examples_succeed(project, page):
    for language, mark, code in EXAMPLE_BLOCK.findall(page.read_text()):
        if mark.startswith("title="):
            project.write(mark.removeprefix("title="), code)
            continue
        if language == "python":
            command = [sys.executable, project.write("example.py", code)]
            result = subprocess.run(command, cwd=project.directory, capture_output=True, text=True)
        else:
            result = project.algorace(*shlex.split(code.removeprefix("algorace ")))
        assert result.returncode == 0, result.stdout + result.stderr
        assert "Traceback" not in result.stderr


def list_anchors(page):
    """Return the anchors that GitHub generates for the headings of `page`."""
    headings = re.findall(r"^#+ (.*)", CODE_BLOCK.sub("", page.read_text()), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_resolve_to_files_and_headings(page):
    for path, anchor in LINK.findall(CODE_BLOCK.sub("", page.read_text())):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in list_anchors(target), f"{path}#{anchor}"


def test_api_reference_is_current():
    assert api.API_PAGE.read_text() == api.format_page(), "run: python docs/generate_api.py"


@pytest.mark.parametrize("module", api.MODULES)
def test_exports_have_docstrings(module):
    assert [export.name for export in api.list_exports(module) if not export.docstring] == []


@pytest.mark.parametrize("module", [name for name in api.MODULES if name != "algorace.reporting"])
def test_docstrings_describe_every_parameter_and_field(module):
    exports = api.list_exports(module)
    members = [member for export in exports for member in api.list_members(export)]
    for member in members:
        assert member.docstring or api.describe_attribute(member)[1], member.name
    for function in exports + members:
        if api.is_function(function.node):
            expected = [text.partition(":")[0] for text in api.list_parameters(function.node)]
            actual = re.findall(r"^ {4}([*a-z_]+): ", function.docstring, re.MULTILINE)
            assert actual == [name for name in expected if name != "*"], function.name
