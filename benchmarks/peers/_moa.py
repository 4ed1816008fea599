"""Runs MOA's ensembles, test then train, under the Python that has `capymoa` and `jpype1`.

Each line of input is a JSON list of a learner's command line and an ARFF file. Each line of output
has the votes for every row.
"""

import importlib.util
import json
import sys
from pathlib import Path

import jpype


def test_then_train(command: str, path: str) -> list[list[float]]:
    stream = jpype.JClass("moa.streams.ArffFileStream")(path, -1)
    kind = jpype.JClass("moa.classifiers.Classifier")
    learner = jpype.JClass("moa.options.ClassOption").cliStringToObject(command, kind, None)
    stream.prepareForUse()
    learner.prepareForUse()
    learner.setModelContext(stream.getHeader())
    votes = []
    while stream.hasMoreInstances():
        row = stream.nextInstance()
        vote = learner.getVotesForInstance(row)
        learner.trainOnInstance(row)
        votes.append(list(vote))
    return votes


if __name__ == "__main__":
    home = Path(importlib.util.find_spec("capymoa").origin).parent
    jpype.startJVM("-Xmx8g", classpath=[str(home / "jar" / "moa.jar")])
    for line in sys.stdin:
        print(json.dumps(test_then_train(*json.loads(line))), flush=True)
