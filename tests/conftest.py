import sys

import pytest
from hypothesis import HealthCheck, settings

from helpers import ALL_IDS

settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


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
