"""Set up everything that the tests need, and run them.

    python scripts/test.py [arguments for pytest]

It makes .venv, installs the package there with its test dependencies, and gets Ipopt if there is none.
"""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BIN = ROOT / ".venv" / ("Scripts" if os.name == "nt" else "bin")
PYTHON = BIN / ("python.exe" if os.name == "nt" else "python")
CONDA_PREFIX = ROOT / ".ipopt"
CONDA_BIN = CONDA_PREFIX / ("Library/bin" if os.name == "nt" else "bin")


def run(*command: object) -> int:
    """Show a command, run it, and return its exit status."""
    words = [str(word) for word in command]
    print("+", *words, flush=True)
    return subprocess.run(words, cwd=ROOT, check=False).returncode


def append(variable: str, folder: Path) -> None:
    os.environ[variable] = os.pathsep.join(filter(None, (os.environ.get(variable), str(folder))))


def find_ipopt() -> Path | None:
    """The executable that the package itself would use."""
    code = "from pyomo_svm.solvers.ipopt import find_ipopt; print(find_ipopt() or '')"
    found = subprocess.check_output([PYTHON, "-c", code], cwd=ROOT, text=True).strip()
    return Path(found) if found else None


def get_ipopt() -> Path | None:
    """An Ipopt that is already there, else conda-forge's, else that of IDAES."""
    append("PATH", CONDA_BIN)
    if found := find_ipopt():
        return found
    for tool in filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))):
        run(
            tool,
            "create",
            "-y",
            "-q",
            "-p",
            CONDA_PREFIX,
            "--override-channels",
            "-c",
            "conda-forge",
            "ipopt",
        )
        if found := find_ipopt():
            return found
    if run(PYTHON, "-m", "pip", "install", "-q", "idaes-pse") == 0:
        run(BIN / "idaes", "get-extensions")
    return find_ipopt()


def expose(ipopt: Path) -> None:
    """Let a stock SolverFactory("ipopt") run it too. IDAES keeps its libraries in the same folder."""
    for variable in "PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH":
        append(variable, ipopt.parent)
    if ipopt.parent == CONDA_BIN and os.name != "nt":
        # So that it is also there for whoever activates .venv later.
        (BIN / "ipopt").unlink(missing_ok=True)
        (BIN / "ipopt").symlink_to(ipopt)


def main(arguments: list[str]) -> int:
    if not PYTHON.exists():
        venv.create(BIN.parent, with_pip=True, symlinks=os.name != "nt")
    if status := run(PYTHON, "-m", "pip", "install", "-q", "-e", ".[test]"):
        return status
    if ipopt := get_ipopt():
        expose(ipopt)
    elif os.environ.get("CI"):
        print("Ipopt could not be installed, and CI may not skip its tests.", file=sys.stderr)
        return 1
    else:
        print("Ipopt could not be installed, so its tests will be skipped.", file=sys.stderr)
    # The workers fill the cores already, and BLAS threads on top of them would only fight.
    os.environ.update(dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1"))
    return run(PYTHON, "-m", "pytest", "-n", "auto", "--maxprocesses", "8", "--dist", "worksteal", *arguments)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
