import pytest

from algorace.problem import Workspace


@pytest.fixture
def notes():
    return []


@pytest.fixture
def load(tmp_path, notes):
    """Write each `(name, content)` setting to a file, and load the source as a run does."""

    def write_file(name, content):
        path = tmp_path / name
        if callable(content):
            content(path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def load_source(source, **settings):
        settings = {
            key: write_file(*value) if isinstance(value, tuple) else value
            for key, value in settings.items()
        }
        # A run serializes the settings, and validates them again in another process.
        serialized = source(**settings).model_dump(mode="json")
        return source.model_validate(serialized).load(Workspace(tmp_path, note=notes.append))

    return load_source
