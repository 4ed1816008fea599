"""What classes have in common, and the codewords that follow from it."""

import math
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from streamlearn._core.distinct import distinct_rows
from streamlearn.linear_model._codes.code_steps import learn_columns
from streamlearn.penalties._base import is_name

Code = NDArray[np.int8]
Taxonomy = dict[Hashable, tuple[Hashable, ...]]
REDRAWN = 0.6  # the share of its neighbour's codeword that a late class draws afresh


def default_bits(n_classes: int) -> int:
    return math.ceil(16 * math.log2(max(n_classes, 2)))


def checked_taxonomy(taxonomy: Any) -> Taxonomy:
    """A copy of `{class: path}`. One that makes no sense is refused with the names at fault."""
    if not isinstance(taxonomy, Mapping) or not taxonomy:
        raise ValueError(f"taxonomy must be None or {{class: path from the top}}, not {taxonomy!r}")
    paths = {}
    for label, given in taxonomy.items():
        ordered = isinstance(given, Iterable) and not isinstance(given, str | bytes | set | Mapping)
        if not ordered or not is_name(path := tuple(given)) or not path:
            raise ValueError(f"the path of class {label!r} must be a list of names, not {given!r}")
        # A class may share its name with the node just above it, as in ["travel", "travel"].
        steps = [node for i, node in enumerate(path) if not i or node != path[i - 1]]
        if len(set(steps)) < len(steps):
            raise ValueError(f"the path of class {label!r} runs in a circle: {given!r}")
        paths[label] = path
    return paths


def taxonomy_profiles(taxonomy: Taxonomy) -> Any:
    """Rows whose products are the shared length of two paths over their lengths' geometric mean."""
    nodes: dict[Hashable, int] = {}
    columns, starts = [], [0]
    for label, given in taxonomy.items():
        path = given if given[-1] == label else (*given, label)
        columns += [nodes.setdefault(path[: i + 1], len(nodes)) for i in range(len(path))]
        starts.append(len(columns))
    return _unit_rows(sparse.csr_array((np.ones(len(columns)), columns, starts)))


def sample_profiles(rows: Any, classes: NDArray[Any], n_classes: int) -> Any:
    """Rows whose products are the cosines of the classes' means. `rows` is a CSR matrix."""
    n = rows.shape[0]
    rows = sparse.csr_array((np.nan_to_num(rows.data), rows.indices, rows.indptr), rows.shape)
    counts = np.maximum(np.bincount(rows.indices, minlength=rows.shape[1]), 1)
    sizes = np.bincount(classes, minlength=n_classes)
    means = sparse.csr_array((1 / sizes[classes], (classes, np.arange(n))), (n_classes, n)) @ rows
    # Features that are mostly there are standardised, and the others weighted by their rarity.
    dense = 2 * counts > n
    roots = np.sqrt(np.bincount(rows.indices, rows.data**2, rows.shape[1]) / counts)
    weights = ~dense * np.log(n / counts) / np.where(roots > 0, roots, np.inf)
    block = rows[:, dense].toarray()
    spread = block.std(axis=0)
    centred = (means[:, dense].toarray() - block.mean(axis=0)) / np.where(
        spread > 0, spread, np.inf
    )
    return _unit_rows(sparse.hstack([means.multiply(weights), centred], format="csr"))


def _unit_rows(matrix: Any) -> Any:
    norms = np.sqrt(np.asarray(matrix.multiply(matrix).sum(axis=1)).ravel())
    return sparse.csr_array(matrix.multiply(1 / np.where(norms > 0, norms, 1)[:, None]))


def learn_code(profiles: Any, n_bits: int, rng: np.random.Generator) -> Code:
    code = np.zeros((profiles.shape[0], n_bits), np.int8)
    learn_columns(profiles, code, 0, n_bits, rng)
    return code


def distinct(code: Code, rng: np.random.Generator) -> Code:
    """A copy in which any row that repeats another is redrawn."""
    code = code.copy()
    kept = distinct_rows(code)[0]
    kept = kept[code[kept].any(axis=1)]
    for k in np.setdiff1d(np.arange(len(code)), kept):
        code[k] = codeword_near(code[k], code, rng)
    return code


def random_entries(shape: Any, rng: np.random.Generator) -> Code:
    return rng.choice(np.array([-1, 0, 0, 1], np.int8), shape)


def codeword_near(row: Code, taken: Code, rng: np.random.Generator) -> Code:
    """A new codeword that has part of this one. If the code is all but full, it may repeat one."""
    for _ in range(100):
        row = np.where(rng.random(len(row)) < REDRAWN, random_entries(len(row), rng), row)
        if row.any() and not (taken == row).all(axis=1).any():
            break
    return row
