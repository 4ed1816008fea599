"""An event model behind HTTP: predict by key, label later, and restart with no open row lost.

    python examples/service.py FOLDER [--time COLUMN] [--port 8000] [--checkpoint-every 1000]

FOLDER holds the latest checkpoint, and a journal of the requests since. Without a folder, the
script shows a few requests and a restart, and ends.
"""

import argparse
import json
import os
import signal
import tempfile
import threading
from pathlib import Path

from flask import Flask, request
from werkzeug.exceptions import BadRequest, HTTPException
from werkzeug.serving import make_server

import streamlearn
from streamlearn.events import EventClassifier, UnknownKeyError


class DurableModel:
    """A model whose every change is on the disk before it is acknowledged.

    Checkpoint n is the file n.model, and n.journal holds the changes after it. So a crash in the
    middle of a checkpoint leaves one pair or the other, and no change is ever applied twice.
    """

    def __init__(self, folder, time, checkpoint_every):
        self.folder, self.checkpoint_every = folder, checkpoint_every
        self.lock = threading.RLock()  # so that the journal's order is the model's
        folder.mkdir(parents=True, exist_ok=True)
        self.number = max((int(path.stem) for path in folder.glob("*.model")), default=0)
        self.model = streamlearn.load(self._path("model")) if self.number else EventClassifier(time)
        if self._path("journal").exists():
            *lines, _cut_short = self._path("journal").read_text().split("\n")
            for line in lines:
                self._apply(*json.loads(line))
        self.checkpoint()

    def _path(self, suffix):
        return self.folder / f"{self.number}.{suffix}"

    def _apply(self, verb, key, content):
        if verb == "predict":
            return self.model.predict_proba_one(content, key=key)
        return self.model.learn_key(key, content)

    def change(self, verb, key, content):
        """A request that the model refuses changes nothing, and so is not written."""
        with self.lock:
            answer = self._apply(verb, key, content)
            self.n_changes += 1
            if self.is_journal_whole and self.n_changes < self.checkpoint_every:
                self._append([verb, key, content])
            else:
                self.is_journal_whole = False
                self.checkpoint()
            return answer

    def _append(self, change):
        self.is_journal_whole = False  # if the disk is full, the next change tries a checkpoint
        with open(self._path("journal"), "a") as journal:
            journal.write(json.dumps(change) + "\n")
            journal.flush()
            os.fsync(journal.fileno())
        self.is_journal_whole = True

    def checkpoint(self):
        with self.lock:
            (self.folder / f"{self.number + 1}.journal").write_text("")
            streamlearn.save(self.model, self.folder / f"{self.number + 1}.model")
            self.number, self.n_changes, self.is_journal_whole = self.number + 1, 0, True
            for path in *self.folder.glob("*.model"), *self.folder.glob("*.journal"):
                if int(path.stem) < self.number:
                    path.unlink()


def field(name, kinds):
    body = request.get_json(force=True)
    if not isinstance(body, dict) or not isinstance(body.get(name), kinds):
        raise BadRequest(f"the body must be a JSON object with a valid {name!r}")
    return body[name]


def create_app(durable):
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = 1 << 20

    @app.post("/predict")
    def predict():
        shares = durable.change("predict", field("key", str), field("row", dict))
        return {"probabilities": [{"label": y, "probability": p} for y, p in shares.items()]}

    @app.post("/label")
    def label():
        durable.change("label", field("key", str), field("label", str | int))
        return {"open": len(durable.model.pending)}

    @app.get("/pending")
    def pending():
        return dict(durable.model.pending.items())

    @app.post("/checkpoint")
    def checkpoint():
        durable.checkpoint()
        return {"checkpoint": durable.number}

    @app.errorhandler(UnknownKeyError)
    def unknown_key(error):
        return {"error": str(error)}, 404

    @app.errorhandler(ValueError)
    @app.errorhandler(TypeError)
    def refused(error):
        return {"error": str(error)}, 400

    @app.errorhandler(HTTPException)
    def failed(error):
        return {"error": error.description}, error.code

    return app


def serve(durable, port):
    server = make_server("127.0.0.1", port, create_app(durable), threaded=True)
    for number in signal.SIGTERM, signal.SIGINT:
        signal.signal(number, lambda *_: threading.Thread(target=server.shutdown).start())
    print(f"Listening on http://127.0.0.1:{server.port}", flush=True)
    server.serve_forever()
    durable.checkpoint()


def show(folder):
    client = create_app(DurableModel(folder, "at", 1000)).test_client()
    for day in range(1, 4):
        row = {"at": f"2024-03-0{day}", "shop": "north"}
        client.post("/predict", json={"key": f"order-{day}", "row": row})
    client = create_app(DurableModel(folder, "at", 1000)).test_client()
    print("Open after a restart:", client.get("/pending").json)
    print("After a label:", client.post("/label", json={"key": "order-1", "label": True}).json)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", nargs="?", type=Path, help="for the checkpoint and the journal")
    parser.add_argument("--time", default="at", help="the rows' time column, for a new model")
    parser.add_argument("--port", type=int, default=8000, help="0 takes any free one")
    parser.add_argument("--checkpoint-every", type=int, default=1000, metavar="REQUESTS")
    options = parser.parse_args()
    if options.folder:
        serve(DurableModel(options.folder, options.time, options.checkpoint_every), options.port)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            show(Path(scratch))
