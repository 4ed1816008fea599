"""What a model warns of, once it has learned the rows that showed it."""

from collections.abc import Hashable


def of_ids(columns: list[Hashable]) -> list[str]:
    return [
        f"the values of feature {column!r} do not repeat, as those of an id: each is ignored until "
        "it comes again. If it is an id, drop it with river.compose.Discard"
        for column in columns
    ]


def of_fill_value(name: Hashable, value: float) -> str:
    return (
        f"feature {name!r} is {value:.15g} again and again, far from its other values. The model "
        "learns what that means, but if it is a fill value, None says so better. See wild_counts"
    )


def of_target(name: Hashable, value: float) -> str:
    subject = "a target" if name == "target" else f"target {name!r}"
    return (
        f"{subject} of {value:.15g} was set aside, as it lies over a thousand deviations beyond "
        "all others. Such targets are learned once they vary, or a feature predicts them. See "
        "wild_counts"
    )


def of_untrained_step(step: object) -> str:
    return (
        f"this {type(step).__name__} has learned nothing, so these outputs are unlike those that "
        "it will give later. A pipeline's learn_many transforms a batch before a supervised step "
        "learns it: train this step first, or use small batches"
    )
