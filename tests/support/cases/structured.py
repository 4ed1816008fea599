from streamlearn import structured
from streamlearn.penalties import L1, L2, GroupLasso, MultiTask
from tests.support.cases.case import case
from tests.support.streams import CLASSES, flags, sentences, trees


def chunks(rng, i):
    """Tokens with a vector, and chunk tags of which some are unknown."""
    x, labels = sentences(rng, i)
    kinds = [CLASSES.index(label) for label in labels]
    tags = [f"{'BI'[kind == last]}-{kind}" for last, kind in zip([-1, *kinds], kinds, strict=False)]
    x = [
        {"names": names, "vec": [rng.gauss(k, 1), 50 * rng.random()]}
        for names, k in zip(x, kinds, strict=True)
    ]
    return x, [tag if at == 0 or rng.random() < 0.7 else None for at, tag in enumerate(tags)]


def labelled_trees(rng, i):
    x, heads = trees(rng, i)
    return x, [
        (head, tag.lower() if i < 30 or head else 0)
        for (_, tag), head in zip(x, heads, strict=True)
    ]


def cases():
    s, templates = structured, GroupLasso(1e-3, structured.template)
    return [
        case(s.CRF, sentences),
        case(s.CRF, sentences, "capped", penalty=L1(1e-3) + L2(1e-3), max_features=30),
        case(s.CRF, sentences, "templates", penalty=templates, budget=2),
        case(s.CRF, chunks, "chunks", scheme="IOB2", max_features=50),
        case(s.M3N, sentences, penalty=MultiTask(), budget=10),
        case(s.MaxEnDNet, sentences),
        case(s.DependencyParser, trees, max_features=4000),
        case(s.DependencyParser, trees, "second-order", order=2, max_features=500),
        case(s.DependencyParser, labelled_trees, "labelled", labelled=True, max_features=4000),
        case(s.MultiLabelM3N, flags, max_features=14),
    ]
