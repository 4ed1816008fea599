"""River estimators inside scikit-learn, which is imported only when one is asked for."""

from typing import Any


def as_sklearn(model: Any) -> Any:
    """A scikit-learn estimator that learns with a copy of `model`.

    It takes what the model takes, such as frames with text and missing cells. `fit` starts afresh
    and goes through the rows once, in their order. `partial_fit` goes on from what is known. The
    model that has learned is `model_`, and its parameters are named `model__<parameter>`.

    Parameters
    ----------
    model
        A classifier or regressor, one of streamlearn's transformers, or a river pipeline of them.
        If it is or ends in a streamlearn model that has learned, the estimator is fitted already.

    Examples
    --------
    >>> import pandas as pd
    >>> import streamlearn
    >>> from streamlearn.metric_learning import AdaptiveKNNClassifier
    >>> X = pd.DataFrame({"sky": ["grey", "blue"] * 50, "wind": [3, None, 1, 2] * 25})
    >>> estimator = streamlearn.as_sklearn(AdaptiveKNNClassifier())
    >>> estimator.fit(X, ["rain", "sun"] * 50).predict(X[:2]).tolist()
    ['rain', 'sun']
    """
    from streamlearn._sklearn.estimators import adapted

    return adapted(model)
