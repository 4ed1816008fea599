from streamlearn import topics
from tests.support.cases.case import case
from tests.support.streams import documents, rated_documents


def cases():
    small = {"n_topics": 3, "seed": 1, "max_words": 40}
    return [
        case(topics.STC, documents, **small),
        case(topics.LDA, documents, **small),
        case(topics.LDA, documents, "horizon", horizon=50, **small),
        case(topics.SAGE, documents, **small),
        case(topics.MedLDAClassifier, documents, **small),
        case(topics.MedLDARegressor, rated_documents, **small),
        case(topics.MedSTCClassifier, documents, **small),
        case(topics.MedSTCRegressor, rated_documents, **small),
        case(topics.SAGEClassifier, documents, max_words=40),
    ]
