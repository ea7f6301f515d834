import logging
import os
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

import sleuth
from sleuth.settings import load_settings
from tests.support.model_server import ScriptedModel
from tests.support.quill import add_quill_pages
from tests.support.research import researcher
from tests.support.web import FakeWeb

hypothesis_settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=[HealthCheck.too_slow],
)
hypothesis_settings.load_profile("seeded")

pytest_plugins = ["tests.support.oracle_traps"]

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


@pytest.fixture(autouse=True)
def restored_logging():
    """A command that is run in this process must not leave its log handler to later tests."""
    root, own = logging.getLogger(), logging.getLogger("sleuth")
    handlers, level = root.handlers[:], own.level
    yield
    for handler in root.handlers[:]:
        if type(handler) is logging.StreamHandler and handler not in handlers:
            root.removeHandler(handler)
    own.setLevel(level)
    logging.captureWarnings(False)


@pytest.fixture
def stores(isolated):
    from sleuth_sandbox import open_stores

    opened = open_stores(load_settings())
    yield opened
    opened.close()


@pytest.fixture
def web(isolated, monkeypatch):
    """A loopback web about an invented database, which Sleuth is set to search."""
    with FakeWeb() as served:
        add_quill_pages(served)
        monkeypatch.setenv("SLEUTH_SEARXNG_URL", served.url)
        monkeypatch.setenv("SLEUTH_ALLOW_HOSTS", served.host)
        yield served


@pytest.fixture
def scripted(isolated, monkeypatch):
    """Starts a scripted research model and sets Sleuth to use it. See `researcher`."""
    with ExitStack() as stack:

        def start(**replies):
            model = stack.enter_context(ScriptedModel(researcher(**replies)))
            for name, value in model.env.items():
                monkeypatch.setenv(name, value)
            if "memory" not in replies:
                monkeypatch.setenv("SLEUTH_MEMORY_MODEL", "none")
            return model

        yield start


@pytest.fixture
def ask(isolated):
    """Asks through a new Agent each time, as separate commands would."""

    def ask_once(question, **options):
        with sleuth.Agent() as agent:
            return agent.ask(question, **options)

    return ask_once
