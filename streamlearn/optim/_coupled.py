"""The choice among FTRL's forms, by how a penalty ties rows together."""

from streamlearn._core.index import NameIndex
from streamlearn.optim._ftrl import FTRL, ConstrainedFTRL, GroupedFTRL, PeriodicFTRL
from streamlearn.penalties import GroupLasso, Penalty, Sum
from streamlearn.penalties import _protocol as protocol
from streamlearn.penalties._base import Layout
from streamlearn.penalties._term import Stage


def make_ftrl(
    penalty: Penalty | None,
    rate: float,
    features: NameIndex | None = None,
    outputs: NameIndex | None = None,
    *,
    joint: bool = True,
    forgetting: float = 1.0,
) -> FTRL:
    """The cheapest form that serves this penalty; None is no penalty. See `Layout` for `joint`.

    Without an index, rows or outputs are named by their positions.
    """
    penalty = Sum() if penalty is None else penalty
    terms = [(part, protocol.term(part, Layout((), (), joint))) for part in protocol.parts(penalty)]
    lazy = [part for part, term in terms if term.by_row]
    rest = [part for part, term in terms if not term.by_row]
    if not rest:
        return FTRL(penalty, rate, features, outputs, forgetting)
    if (
        joint
        and len(rest) == 1
        and type(rest[0]) is GroupLasso
        and protocol.is_disjoint(rest[0])
        and all(term.homogeneous for _, term in terms)
    ):
        return GroupedFTRL(Sum(lazy), rest[0], rate, features, outputs, forgetting)
    constrained = any(term.constraint or term.stage == Stage.GENERAL for _, term in terms)
    kind = ConstrainedFTRL if constrained else PeriodicFTRL
    return kind(penalty, joint, rate, features, outputs, forgetting)
