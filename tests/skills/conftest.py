import pytest


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (folder := tmp_path / "my проект").mkdir()
    monkeypatch.chdir(folder)
    return folder
