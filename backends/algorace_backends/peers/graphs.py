"""What the adapters of graph indexes share."""

from algorace import Unsupported
from algorace_problems.ann_index.params import GraphParams


class GraphWithoutL1:
    own_method = True

    def __init__(self, params: GraphParams) -> None:
        if params.metric == "l1":
            raise Unsupported("has no l1 metric")
        self._params = params
