import os
import re
import sys

import pytest
from hypothesis import HealthCheck, settings

from helpers import ALL_IDS

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # A test may import onnxruntime before any of our packages.
os.environ["OMP_NUM_THREADS"] = "1"  # PyTorch's threads spin as they wait, which starves the other test process.

settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="A test that lacks a library or a program fails.")
    parser.addoption(
        "--without-torch", action="store_true", help="With --no-skips: PyTorch and onnxruntime may be missing."
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return failed_if_skipped((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return failed_if_skipped((yield), collector.config)


def failed_if_skipped(report, config):
    if report.skipped and config.getoption("--no-skips"):
        reason = report.longrepr[2]
        if not (config.getoption("--without-torch") and re.search("'(torch|sb3_contrib|onnxruntime)'", reason)):
            report.outcome, report.longrepr = "failed", f"Skipped, under --no-skips. {reason}"
    return report


@pytest.fixture(scope="session", autouse=True)
def own_data_folder(tmp_path_factory):
    """The tests sign their pickles with a key of their own."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("XDG_DATA_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"):
            patch.setenv(name, str(tmp_path_factory.getbasetemp() / "data"))
        yield


@pytest.fixture(params=ALL_IDS)
def env_id(request):
    return request.param


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty current folder, whose modules are forgotten afterwards."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    for module in tmp_path.glob("*.py"):
        if getattr(sys.modules.get(module.stem), "__file__", "").startswith(str(tmp_path)):
            del sys.modules[module.stem]
