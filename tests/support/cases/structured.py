from streamlearn import structured
from streamlearn.penalties import L1, L2, GroupLasso, MultiTask
from tests.support.cases.case import case
from tests.support.streams import flags, sentences, trees


def cases():
    s, templates = structured, GroupLasso(1e-3, structured.template)
    return [
        case(s.CRF, sentences),
        case(s.CRF, sentences, "capped", penalty=L1(1e-3) + L2(1e-3), max_features=30),
        case(s.CRF, sentences, "templates", penalty=templates, budget=2),
        case(s.M3N, sentences, penalty=MultiTask(), budget=10),
        case(s.MaxEnDNet, sentences),
        case(s.DependencyParser, trees, max_features=4000),
        case(s.DependencyParser, trees, "second-order", order=2, max_features=500),
        case(s.MultiLabelM3N, flags, max_features=14),
    ]
