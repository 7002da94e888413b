from algorace import hookimpl
from algorace.problem import Problem
from algorace_problems.ann_index.search import Exact, Graph, Lsh


@hookimpl
def algorace_problem() -> Problem:
    return Problem("ann_index", [Exact(), Lsh(), Graph()])
