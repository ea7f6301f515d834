import pytest

from sleuth.oracle import open_stores
from sleuth.settings import load_settings
from tests.support.oracle_backends import provisioned_double
from tests.support.oracle_double import install


@pytest.fixture
def empty_server(isolated, monkeypatch, tmp_path):
    return install(monkeypatch, tmp_path / "oracle.db")


@pytest.fixture
def server(isolated, monkeypatch, tmp_path_factory):
    return provisioned_double(monkeypatch, tmp_path_factory)


@pytest.fixture
def stores(server):
    opened = open_stores(load_settings())
    yield opened
    opened.close()
