import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from sleuth_sandbox import embeddings
from sleuth_sandbox.embeddings import MiniLM

EMBED = """
from sleuth.errors import SleuthError
from sleuth_sandbox.embeddings import MiniLM
try:
    print(len(MiniLM().embed_query("a")))
except SleuthError as error:
    print(error)
"""


@pytest.fixture
def empty_hub():
    """Runs EMBED against a model hub that has nothing. Gives the output and the requests made."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

        do_HEAD = do_GET

    def run(**variables):
        endpoint = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "no_proxy": "127.0.0.1"}
        environment = {**os.environ, **endpoint, "HF_HUB_OFFLINE": "0", **variables}
        output = subprocess.check_output([sys.executable, "-c", EMBED], env=environment, text=True)
        return output, requests

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as hub:
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        yield run
        hub.shutdown()


def test_a_vector_does_not_depend_on_its_batch_or_thread(monkeypatch):
    monkeypatch.setattr(embeddings, "RECENT_TEXTS", 0)
    texts = ["cat " * 200, "", "dog", "\ud800 \0", "tax law " * 20, "dog", "x" * 100_000]
    together = np.array(MiniLM().embed_documents(texts))
    with ThreadPoolExecutor(7) as pool:
        alone = np.array(list(pool.map(MiniLM().embed_query, texts)))
    assert together == pytest.approx(alone, abs=1e-4)
    assert np.linalg.norm(together, axis=1) == pytest.approx(1, abs=1e-4)


def test_a_cached_model_needs_no_network(empty_hub):
    MiniLM().embed_query("Download it if this is the first test.")
    assert empty_hub() == ("384\n", [])


def test_a_failed_download_names_the_fix(empty_hub, tmp_path):
    output, requests = empty_hub(HF_HUB_CACHE=str(tmp_path / "cache"))
    assert requests
    assert "could not be downloaded" in output
    assert "HF_ENDPOINT" in output
