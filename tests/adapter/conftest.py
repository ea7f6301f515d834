"""One server for most tests. They keep apart by using users of their own."""

import threading
from contextlib import closing
from dataclasses import dataclass, field
from types import SimpleNamespace
from uuid import uuid4

import pytest

from sleuth.memory.bundle import Memory
from sleuth.settings import load_settings
from tests.support.model_server import ScriptedModel
from tests.support.research import prompt_of, researcher, role_of
from tests.support.server import PATIENCE, Server, server_env
from tests.support.web import FakeWeb

PAGES = {
    "heron": "The Heron queue holds at most 4,096 messages.",
    "osprey": "The Osprey cache expires entries after 90 seconds.",
}


@dataclass
class Script:
    """The scripted researcher, with replies that a test can replace or hold back."""

    replies: dict = field(default_factory=dict)
    writing: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(0))
    go_on: threading.Event = field(default_factory=threading.Event)
    holding: bool = False

    def __call__(self, body):
        if self.holding and role_of(body) == "write":
            self.writing.release()
            self.go_on.wait(PATIENCE)
        return researcher(**self.replies)(body)

    def hold_the_writer(self):
        self.writing, self.go_on, self.holding = threading.Semaphore(0), threading.Event(), True

    def wait_for_the_writer(self):
        assert self.writing.acquire(timeout=PATIENCE)

    def release(self):
        self.holding = False
        self.go_on.set()


@pytest.fixture(scope="session")
def outside():
    script = Script()
    with FakeWeb() as web, ScriptedModel(script) as model:
        for name, fact in PAGES.items():
            web.add(f"/{name}", f"{name.title()} manual", f"<h1>{name.title()}</h1><p>{fact}</p>")
        yield SimpleNamespace(web=web, model=model, script=script)


@pytest.fixture
def script(outside):
    yield outside.script
    outside.script.release()
    outside.script.replies = {}


@pytest.fixture
def prompts(outside):
    """Gives the prompts of one role that were sent since the test began."""
    begun = len(outside.model.requests)

    def of_role(role):
        return [prompt_of(b) for b in outside.model.requests[begun:] if role_of(b) == role]

    return of_role


@pytest.fixture(scope="session")
def server(outside, tmp_path_factory):
    env = server_env(
        tmp_path_factory.mktemp("server"),
        outside.web,
        outside.model,
        api_key="bearer-secret-1",
        admin_key="admin-secret-2",
        max_concurrent_runs=3,
        memory_model="none",
    )
    with Server(env) as started:
        yield started


@pytest.fixture
def memory(server):
    from sleuth_sandbox import open_stores

    settings = load_settings(sandbox_path=server.env["SLEUTH_SANDBOX_PATH"])
    with closing(open_stores(settings)) as stores:
        yield Memory(stores)


@pytest.fixture
def admin(server):
    return {"X-Admin-Key": server.env["SLEUTH_ADMIN_KEY"]}


@pytest.fixture
def user():
    return f"user-{uuid4()}"
