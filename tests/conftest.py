import os

import pytest

from pyomo_svm.solvers.ipopt import find_ipopt


def pytest_configure(config):
    config.addinivalue_line("markers", "ipopt: needs the Ipopt executable")


def pytest_runtest_setup(item):
    if item.get_closest_marker("ipopt") and find_ipopt() is None:
        reason = "Ipopt is not installed: conda install -c conda-forge ipopt"
        pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)
