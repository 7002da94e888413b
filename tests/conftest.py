import pytest
from hypothesis import HealthCheck, settings

from repositories import Repository
from support import BACKENDS, Project

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def isolate_from_user(tmp_path_factory):
    """Tests that run in parallel would otherwise wait for each other's races."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ALGORACE_LOCK_FILE", str(tmp_path_factory.mktemp("lock") / "lock"))
        patch.setenv("ALGORACE_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("UV_PYTHON_DOWNLOADS", "never")
        yield


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path)


@pytest.fixture(params=BACKENDS)
def backend(request):
    return request.param
