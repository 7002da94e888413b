from algorace import hookimpl
from algorace.problem import Problem
from algorace_problems.gnn_layer.classifier import NodeClassifier
from algorace_problems.gnn_layer.layers import Aggregate, Gat, Gcn, Janossy, Pool, Sage


@hookimpl
def algorace_problem() -> Problem:
    return Problem(
        "gnn_layer", [Aggregate(), Gcn(), Sage(), Gat(), Janossy(), Pool(), NodeClassifier()]
    )
