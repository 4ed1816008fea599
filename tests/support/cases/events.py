from streamlearn.events import EventClassifier, EventRegressor
from tests.support.cases.case import case
from tests.support.streams import classes, reals


def logged(draw):
    """Adds a time, an id and a few words."""

    def event(rng, i):
        x, y = draw(rng, i)
        note = " ".join(rng.sample(["red", "big", "gift", "late", "wrapped"], 2))
        return x | {"at": 600 * i, "user": f"u{rng.randrange(40)}", "note": note}, y

    return event


def cases():
    return [
        case(EventClassifier, logged(classes), merges=False, time="at"),
        case(EventRegressor, logged(reals), merges=False, time="at"),
    ]
