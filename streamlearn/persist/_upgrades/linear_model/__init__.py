"""Older formats of the sparse, additive and output-code models."""

import copy
import math
from typing import Any

import numpy as np

from streamlearn import linear_model
from streamlearn._core.arrays import grown
from streamlearn._core.index import NameIndex
from streamlearn.linear_model._codes import solver as codes
from streamlearn.persist._upgrades import reading
from streamlearn.persist._upgrades.linear_model import moments, quadratic
from streamlearn.persist._upgrades.linear_model.moments import Export
from streamlearn.persist._upgrades.stored import Stored

PACE = 0.8  # format 2's learning rate times a row's typical length
CLASSIFIERS = "SparseClassifier", "SparseMultiLabelClassifier"
CODES, ADDITIVE = "OutputCodeClassifier", "AdditiveRegressor"


def _index(names: list[Any]) -> Export:
    index = NameIndex()
    index.add_all(names)
    return index.export()


def from_format_1(stored: Stored) -> None:
    """It had one form, the squared loss alone, and no intervals."""
    state, width = stored.state, reading.width_of(stored.state)
    if stored.name == CODES:
        state["width"] = width
        state.get("form", {}).update(gain=1.0, haste=1.0)
        return
    if stored.name == ADDITIVE:
        state |= {"outputs": _index(["y"]), "covariance": True, "correlations": {}}
        state["form"] = quadratic.curves_of_format_1(state)
    form = state.pop("form")
    form |= {"covariance": state["covariance"], "n_outputs": len(state["outputs"]["slots"])}
    if not form["covariance"]:
        form |= {"positive": 0, "gain": 1.0, "haste": 1.0}
        paced = stored.parameters.get("learning_rate") is None
        if stored.name in CLASSIFIERS and paced and form["rows_seen"]:
            form["haste"] = form["rate"] * math.sqrt(1 + form["length"]) / PACE  # the same rate
    n_rows = form["count"] if form["covariance"] else form["table"]["clock"]
    state |= {"forms": {"0": form}, "contest": {"chosen": 0}, "n_rows": n_rows}


def from_format_2(stored: Stored) -> None:
    """It ran several forms side by side, and counted far values as missing."""
    old, width, parameters = stored.state, reading.width_of(stored.state), stored.parameters
    if stored.name == CODES:
        old |= {"outputs": _index(old["classes"]), "n_rows": old.get("count", 0)}
    n_outputs, is_regression = len(old["outputs"]["slots"]), "Regressor" in stored.name
    state = stored.state = {name: old[name] for name in ("features", "outputs", "n_rows")}
    state |= {
        "starts_again": old.get("starts_again", False),
        "ranges": reading.ranges_from_wild(old.get("wild"), width),
        "order": _order(old["n_rows"]),
        "far": _no_far_effects(width),
    }
    state |= dict.fromkeys(("guard", "intervals", "category_means"))
    if is_regression:
        state["guard"] = reading.guard_from_wild(old.get("wild_targets"), n_outputs, width)
        state["intervals"] = _intervals(old, n_outputs, width, parameters.get("n_splines", 1))
        state["category_means"] = _no_category_means(old["features"], n_outputs)
    for axis in ("inputs", "outputs"):
        kept = old.get("correlations", {}).get(axis)
        state[f"of_{axis}"] = kept and moments.correlations(kept)
    if stored.name == CODES:
        state |= {"is_quadratic": False, "solver": _codes(old, stored, width)}
        return
    followed = stored.name in CLASSIFIERS and parameters.get("solver", "auto") == "auto"
    if followed and parameters["forgetting"] == 1:
        parameters["forgetting"] = None
    first, chosen = old["forms"]["0"], old["forms"][str(old["contest"]["chosen"])]
    state["is_quadratic"] = first["covariance"]
    state["solver"] = _solver(first if first["covariance"] else chosen, stored, width)
    if first["covariance"] and chosen is not first:
        if getattr(linear_model, stored.name)(**parameters)._state.settings.follows_drift:
            quadratic.follow(state["solver"], *_line_of(chosen, stored, width))
        else:  # FTRL had been the better, so it goes on alone
            state |= {"is_quadratic": False, "solver": _solver(chosen, stored, width)}


def _solver(form: Export, stored: Stored, width: int) -> Export:
    n_outputs = form["n_outputs"]
    binary = stored.name == "SparseClassifier" and n_outputs <= 2
    head = _head(form, n_outputs, binary)
    if not form["covariance"]:
        return head | _gradient(form, head["n_columns"], width)
    n_targets = min(n_outputs, 1) if stored.name == "SparseClassifier" else n_outputs
    return head | quadratic.converted(form, head["n_columns"], n_targets, width, stored.name)


def _head(form: Export, n_outputs: int, binary: bool = False) -> Export:
    """What all solvers have."""
    loss = {name: form[name] for name in ("scales", "rounding") if name in form}
    return {name: form[name] for name in ("rows_seen", "weight_seen")} | {
        "n_outputs": n_outputs,
        "n_columns": min(n_outputs, 1) if binary else n_outputs,
        "binary": binary,
        "positive": form.get("positive", 0) if binary else 0,
        "loss": loss,
    }


def _gradient(form: Export, n_columns: int, width: int) -> Export:
    targets, scales = form["targets"][:n_columns].copy(), form["standardizer"]
    targets[:, 2] /= np.where(targets[:, 0] > 0, targets[:, 0], 1)
    return {
        name: form[name] for name in ("table", "intercepts", "length", "noise", "gain", "rate")
    } | {
        "n_rows": form["table"]["clock"],
        "standardizer": scales | {"table": grown(scales["table"], width, scales["table"].shape[1])},
        "targets": targets,
        "rate_multiplier": form["haste"],
        "rare_feature_penalty": form["caution"],
        "tuning_squares": form["slopes"],
    }


def _line_of(form: Export, stored: Stored, width: int) -> tuple[Any, Any, Any]:
    """A form's weights by column and input, its inputs' centres, and its scores at those."""
    solver = _solver(form, stored, width)
    if form["covariance"]:
        chosen = solver["strengths"]["chosen"]
        return solver["weights"][chosen], solver["centres"], solver["intercepts"][chosen]
    # FTRL's weights follow from its table and the penalty, so a model has to work them out.
    alone = copy.deepcopy(stored)
    alone.state |= {"is_quadratic": False, "solver": solver}
    reading.from_format_2(alone)
    model = getattr(linear_model, stored.name)(**alone.parameters | {"solver": "ftrl"})
    model._state.restore(alone.state)
    weights, intercepts, centres = model._state.visit(
        lambda own: (*map(own.by_column, own.coefficients()), own.fills())
    )
    return weights.T, centres, intercepts + centres @ weights


def _order(n_rows: int) -> Export:
    """Rows that are gone cannot be learned again, so they do not count as sorted."""
    counts = {"n_reversals": 3 * (n_rows > 0), "n_rows": 0, "stride": 1, "n_owed": 0, "seed": 0}
    nothing = _row_store(np.zeros((0, 3)), np.zeros(0, np.int32), np.zeros(0))
    return counts | {"last": 0.0, "direction": 0.0, "stored": nothing}


def _row_store(heads: Any, slots: Any, values: Any) -> Export:
    lengths, classes, weights = heads.T
    return {
        "count": len(heads),
        "n_entries": len(slots),
        "ends": lengths.cumsum().astype(np.intp),
        "classes": classes,
        "weights": weights,
        "slots": slots,
        "values": values,
    }


def _no_far_effects(width: int) -> Export:
    return dict.fromkeys(("n_columns", "n_effects", "n_made"), 0) | {
        "typical_loss": 0.0,
        "effects": np.zeros((0, 5)),
        "fits": np.zeros((0, 0, 6)),
        "effect_of": np.zeros((width, 2), np.int32),
    }


def _intervals(old: Export, n_targets: int, width: int, n_splines: int) -> Export:
    none = {str(k): {"errors": np.zeros(0)} for k in range(n_targets)}
    errors = old.get("error_bars", none | {"lines": np.zeros((n_targets, 5))})
    evidence = np.zeros((n_targets, width, 2 * n_splines))
    return {
        "n_targets": n_targets,
        "lines": errors["lines"],
        "evidence": evidence,
        "errors": errors,
    }


def _no_category_means(features: Export, n_targets: int) -> Export:
    n = len(features["categories"]["tallies"]) if "categories" in features else 0
    arrays = {"counts": np.zeros(n), "moments": np.zeros((n, n_targets, 3))}
    return arrays | {"n_targets": n_targets, "n_rows": 0.0}


def _bit_models(old: Export, width: int) -> Export:
    n_classes, n_bits = old["code"].shape
    decoder = {
        "n_classes": n_classes,
        "n_bits": n_bits,
        "code": old["code"],
        "counts": old["counts"],
    }
    # Its weights are for unweighted words, and its pace was 2.
    own = {"loss": decoder, "weighs_as_words": False, "rate_multiplier": 2 / codes.PACE}
    return _head(old["form"], n_bits) | _gradient(old["form"], n_bits, width) | own


def _codes(old: Export, stored: Stored, width: int) -> Export:
    if not old["begun"]:
        blank = linear_model.OutputCodeClassifier(**stored.parameters)
        return blank._state.export()["solver"] | {"seed": old["seed"]}
    is_warming, has_successor = old["next_code"] > 0, "successor" in old
    stages = {name: old[name] for name in ("book", "draft") if name in old and old[name].size}
    return _head(old["form"], len(old["classes"])) | {
        "n_rows": old["count"],
        "seed": old["seed"],
        "due": max(old["next_code"], 3),
        "n_drafted": old.get("n_columns", 0),
        "stages": stages | {"has_first_rows": is_warming, "has_successor": has_successor},
        "bits": _bit_models(old, width),
        "first_rows": _row_store(old["heads"], old["slots"], old["values"]) if is_warming else None,
        "successor": _bit_models(old["successor"], width) if has_successor else None,
    }
