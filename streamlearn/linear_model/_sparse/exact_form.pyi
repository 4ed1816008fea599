from typing_extensions import disjoint_base

from streamlearn.linear_model._sparse.covariance_form import CovarianceForm
from streamlearn.linear_model._sparse.tracker import Tracker
from streamlearn.optim._batch import Array
from streamlearn.optim._moments import Moments
from streamlearn.optim._problem import Problem

@disjoint_base
class ExactForm(CovarianceForm):
    @property
    def cohorts(self) -> list[Moments]: ...
    def membership(self) -> list[int]: ...
    def problem(self) -> tuple[Problem, Array]: ...
    def publish(self, tracker: Tracker, problem: Problem, gains: Array) -> None: ...
