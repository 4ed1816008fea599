"""Whether the two hand-written basics pay: small matrix products, and the index of names.

Both are too quick to time from Python, so this compiles the loops of `_kernels.pyx` first.
"""

import importlib.util
import math
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from Cython.Build import cythonize
from numpy.typing import NDArray
from setuptools import Distribution, Extension

from benchmarks.peers._measure import show, timed
from streamlearn._core.index import NameIndex

# What each is for, the sizes of C = A B (m by n, over k), and whether A is stored transposed.
PRODUCTS = [
    *(("Rank-one update", n, n, n, False) for n in (8, 16, 32, 64, 100, 128, 200, 256)),
    ("64 rows into a covariance", 20, 20, 64, True),
    ("64 rows into a covariance", 32, 100, 64, True),
    ("Gradient of 10 outputs", 100, 10, 100, False),
    ("Gradient of 10 outputs", 1000, 10, 1000, False),
]
ROW_SIZE, LOOKUPS = 50, 200_000


def on_cache_lines(B: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each row padded to an odd number of whole lines, as the rank-one update lays them out."""
    pitch = (math.ceil(B.shape[1] / 8) | 1) * 8
    memory = np.zeros(len(B) * pitch + 8)
    padded = memory[-memory.ctypes.data // 8 % 8 :][: len(B) * pitch].reshape(-1, pitch)
    padded[:, : B.shape[1]] = B
    return padded


def products(loops: Any) -> Iterator[list[Any]]:
    rng = np.random.default_rng(0)
    for use, m, n, k, turned in PRODUCTS:
        A, B = rng.normal(size=(k, m) if turned else (m, k)), rng.normal(size=(k, n))
        if m == n == k:
            B = on_cache_lines(B)
        calls, costs = 1 + 20_000_000 // (m * n * k), []
        for loop in loops.our_products, loops.blas_products:
            C = np.empty((m, n))
            costs.append(1e6 * timed(loop, A, B, C, turned, calls, repeats=15)[1] / calls)
            np.testing.assert_allclose(C, (A.T if turned else A) @ B[:, :n], atol=1e-10)
        yield [use, f"{m}, {n}, {k}", *costs, costs[1] / costs[0]]


def lookups(loops: Any) -> Iterator[list[Any]]:
    rng = np.random.default_rng(0)
    for size in (100, 10_000, 100_000, 1_000_000):
        index, names = NameIndex(), [f"word={i}" for i in range(size)]
        table = {name: index.add(name) for name in names}
        slots = rng.integers(size, size=LOOKUPS)
        sought = [f"word={i}" for i in slots]  # equal to the stored names, and not the same objects
        costs = []
        for call in (
            (loops.index_lookups, index, sought, ROW_SIZE),
            (loops.dict_lookups, table, sought),
        ):
            found, seconds = timed(*call, repeats=5)
            np.testing.assert_array_equal(found, slots)
            costs.append(1e9 * seconds / LOOKUPS)
        yield [f"{size:,}", *costs, costs[1] / costs[0]]


def compiled_loops(folder: str) -> Any:
    source = Path(__file__).with_name("_kernels.pyx")
    extension = Extension(
        "_kernels", [str(source)], [str(source.parents[2])], extra_compile_args=["-fopenmp-simd"]
    )
    extensions = cythonize(extension, build_dir=folder, quiet=True)
    setup = Distribution({"ext_modules": extensions})
    build = setup.get_command_obj("build_ext")
    build.build_lib = build.build_temp = folder
    setup.run_command("build_ext")
    spec = importlib.util.spec_from_file_location("_kernels", build.get_ext_fullpath("_kernels"))
    loops = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(loops)
    return loops


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        loops = compiled_loops(folder)
    header = ["Use", "m, n, k", "Ours, µs", "BLAS, µs", "Ratio"]
    show("Small matrix products", header, products(loops))
    show("Finding a name", ["Names held", "Ours, ns", "dict, ns", "Ratio"], lookups(loops))
