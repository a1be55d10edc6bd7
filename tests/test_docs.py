"""Each page's Python blocks run, top to bottom, as one script."""

import re

import pytest
from running import ROOT, case, run_script

import pyomo_svm as svm

BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def code_of(page):
    """The page's Python on its own line numbers, so that a traceback points into the page."""
    text, code = page.read_text(encoding="utf-8"), ""
    for block in BLOCK.finditer(text):
        code += "\n" * (text.count("\n", 0, block.start(1)) - code.count("\n")) + block[1]
    return code


PAGES = {page: code_of(page) for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}


@pytest.mark.parametrize("page", [case(page, code) for page, code in PAGES.items() if code])
def test_page_runs(page, tmp_path):
    script = tmp_path / "page.py"
    script.write_text(PAGES[page], encoding="utf-8")
    done = run_script(script, folder=tmp_path)
    assert done.returncode == 0, done.stderr


def test_the_reference_lists_every_public_name():
    listed = re.findall(
        r"^::: pyomo_svm\.(\w+)$", (ROOT / "docs" / "api.md").read_text("utf-8"), re.MULTILINE
    )
    assert set(svm.__all__) - set(listed) == set()
