import cloudpickle
import pytest


@pytest.fixture(autouse=True)
def act_as_a_script(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # These tests read the table, and drawing its charts would take most of their time.
    monkeypatch.setattr("algorace.reporting.writing.reporter_names", list)
    # Workers cannot import a test module, just as they cannot import a script.
    cloudpickle.register_pickle_by_value(request.module)
    yield
    cloudpickle.unregister_pickle_by_value(request.module)
