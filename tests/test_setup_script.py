"""How scripts/test.py gets Ipopt, with its commands recorded instead of run."""

import os
from pathlib import Path

import pytest

from scripts import test as script


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """Run the script on a machine with the given tools, where `source` is the command that brings Ipopt."""

    def main(tools=(), source=None, ci=""):
        commands = []
        monkeypatch.setattr(os, "environ", {"CI": ci})
        monkeypatch.setattr(script, "PYTHON", tmp_path)
        monkeypatch.setattr(script.shutil, "which", lambda tool: tool if tool in tools else None)
        monkeypatch.setattr(script, "run", lambda *words: commands.append(" ".join(map(str, words))) or 0)
        monkeypatch.setattr(
            script, "find_ipopt", lambda: Path("there/ipopt") if source and source in str(commands) else None
        )
        return script.main(["-k", "some"]), commands[1:]

    return main


@pytest.mark.parametrize(
    ("tools", "source", "steps"),
    [
        (["conda"], "[test]", []),
        (["conda", "micromamba"], "micromamba create", ["micromamba create"]),
        (["conda"], "get-extensions", ["conda create", "idaes-pse", "get-extensions"]),
    ],
)
def test_the_first_source_that_works_is_used(machine, tools, source, steps):
    status, commands = machine(tools, source)
    assert status == 0 and commands[-1].endswith("-k some")
    assert all(step in command for step, command in zip([*steps, "pytest"], commands, strict=True))
    assert "there" in os.environ["PATH"].split(os.pathsep) and os.environ["OPENBLAS_NUM_THREADS"] == "1"


def test_without_ipopt_the_tests_run_except_in_ci(machine):
    status, commands = machine()
    assert status == 0 and "pytest" in commands[-1]
    status, commands = machine(ci="true")
    assert status == 1 and "pytest" not in commands[-1]
