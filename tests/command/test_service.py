"""examples/service.py, as a process of its own on a free loopback port."""

import contextlib
import http.client
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import streamlearn
from streamlearn.events import EventClassifier
from tests.events.logs import orders
from tests.test_examples import ENVIRONMENT, FOLDER

pytestmark = pytest.mark.skipif(os.name != "posix", reason="elsewhere SIGTERM cannot be caught")
ROWS = [(json.loads(json.dumps(row, default=str)), y) for row, y, _ in orders(70)]


@contextlib.contextmanager
def service(folder):
    script = [sys.executable, FOLDER / "service.py", folder, "--port=0", "--checkpoint-every=40"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(script, env=ENVIRONMENT, text=True, **pipes) as process:
        try:
            port = int(process.stdout.readline().rpartition(":")[2])

            def call(path, **body):
                with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as link:
                    link.request("GET" if path == "/pending" else "POST", path, json.dumps(body))
                    response = link.getresponse()
                    return response.status, json.load(response)

            yield process, call
        finally:
            process.kill()


def feed(call, twin, start, stop):
    """Each label comes ten rows late. The twin never stops, and the answers must be its own."""
    for i in range(start, stop):
        status, body = call("/predict", key=f"k{i}", row=ROWS[i][0])
        shares = {entry["label"]: entry["probability"] for entry in body["probabilities"]}
        assert (status, shares) == (200, twin.predict_proba_one(ROWS[i][0], key=f"k{i}"))
        if i >= 10:
            assert call("/label", key=f"k{i - 10}", label=ROWS[i - 10][1]) == (200, {"open": 10})
            twin.learn_key(f"k{i - 10}", ROWS[i - 10][1])


def test_it_goes_on_exactly_after_a_kill_and_saves_all_at_a_stop(tmp_path):
    twin = EventClassifier("at")
    with service(tmp_path) as (_, call):
        feed(call, twin, 0, 35)
        assert call("/label", key="k0", label=True)[0] == 404
        assert call("/label", key="k34")[0] == 400
        status, body = call("/predict", key="bad", row={"shop": "s1"})
        assert status == 400 and "no time 'at'" in body["error"]
    (journal,) = tmp_path.glob("*.journal")
    assert journal.read_text().count("\n") == 20
    journal.write_text(journal.read_text() + '["label", "k3')  # as if killed in mid-line
    with service(tmp_path) as (process, call):
        assert call("/pending") == (200, dict(twin.pending.items()))
        feed(call, twin, 35, 50)
        assert call("/checkpoint")[0] == 200
        with ThreadPoolExecutor(4) as pool:
            asked = pool.map(lambda i: call("/predict", key=f"k{i}", row=ROWS[i][0]), range(50, 70))
            assert {status for status, _ in asked} == {200}
        process.terminate()
        assert process.wait() == 0
    (checkpoint,) = tmp_path.glob("*.model")
    assert set(streamlearn.load(checkpoint).pending) == {f"k{i}" for i in range(40, 70)}
