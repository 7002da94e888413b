from algorace import hookimpl
from algorace.problem import Problem
from algorace_problems.sgd_model.filters import Kalman, Rnn
from algorace_problems.sgd_model.logistic import Logistic


@hookimpl
def algorace_problem() -> Problem:
    return Problem("sgd_model", [Logistic(), Kalman(), Rnn()])
