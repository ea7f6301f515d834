import os

import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from sleuth.settings import load_settings

hypothesis_settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=[HealthCheck.too_slow],
)
hypothesis_settings.load_profile("seeded")

SETTING_PREFIXES = ("SLEUTH_", "DB_", "OCI_", "TAVILY_", "BRAVE_", "OPENAI_", "LANGSMITH_")


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test sees the developer's settings, .env file or sandbox, or can reach a public search."""
    for name in list(os.environ):
        if name.startswith(SETTING_PREFIXES) and not name.startswith("SLEUTH_TEST_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("SLEUTH_SANDBOX_PATH", str(tmp_path / "state" / "sandbox.db"))
    monkeypatch.setenv("SLEUTH_SEARXNG_URL", "http://127.0.0.1:1")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def stores(isolated):
    from sleuth_sandbox import open_stores

    opened = open_stores(load_settings())
    yield opened
    opened.close()
