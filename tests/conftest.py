import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import pytest
from hypothesis import HealthCheck, settings

import tfshapecheck as sc
from tests.modes import MODES, NATIVE_MODES
from tfshapecheck.runtime.engines.native import building

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_sessionstart(session):
    """Builds the C++ ops before any worker starts. If that fails, so will the native tests."""
    if not hasattr(session.config, "workerinput"):
        try:
            building.build_ops(print)
        except building.BuildError as error:
            print(error)


@pytest.fixture(params=MODES, ids=lambda mode: mode.name)
def mode(request):
    return request.param


@pytest.fixture(params=MODES + NATIVE_MODES, ids=lambda mode: mode.name)
def any_mode(request):
    """Every mode, on both engines."""
    return request.param


@pytest.fixture
def native():
    """Has the test trace for the native engine."""
    sc.load_ops()
    with sc.config_context(engine="native"):
        yield
