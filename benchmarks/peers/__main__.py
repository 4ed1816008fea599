"""Run the named comparisons, or all, on one thread: python -m benchmarks.peers [name ...]"""

import argparse
import importlib
import pkgutil

from threadpoolctl import threadpool_limits

from benchmarks import peers

names = [m.name for m in pkgutil.iter_modules(peers.__path__) if not m.name.startswith("_")]
parser = argparse.ArgumentParser(prog="python -m benchmarks.peers")
parser.add_argument("names", nargs="*", help=f"any of: {', '.join(names)}")
chosen = parser.parse_args().names or names
if unknown := set(chosen) - set(names):
    parser.error(f"no comparison is called {', '.join(sorted(unknown))}")
for name in chosen:
    module = importlib.import_module(f"benchmarks.peers.{name}")
    with threadpool_limits(1):
        module.main()
