from algorace import hookimpl
from algorace.problem import Problem
from algorace_problems.function.call import Call


@hookimpl
def algorace_problem() -> Problem:
    return Problem("function", [Call()])
