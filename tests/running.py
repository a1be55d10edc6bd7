"""Scripts run as a user runs them: in a process of their own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


def case(path, code):
    """A test parameter that needs Ipopt if its code mentions it."""
    return pytest.param(path, id=path.name, marks=[pytest.mark.ipopt] if "ipopt" in code.lower() else [])


def run_script(script, *arguments, folder):
    return subprocess.run(
        [sys.executable, script, *arguments],
        cwd=folder,
        env=os.environ | {"MPLBACKEND": "Agg", "PYTHONUTF8": "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=600,
        check=False,
    )
