from algorace import hookimpl
from algorace.problem import Problem
from algorace_problems.tree_splitter.trees import BestSplit, HistogramTree, Tree


@hookimpl
def algorace_problem() -> Problem:
    return Problem("tree_splitter", [BestSplit(), Tree(), HistogramTree()])
