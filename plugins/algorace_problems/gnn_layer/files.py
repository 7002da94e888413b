"""A graph from a file, with an optional table of its nodes."""

from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import Field

from algorace.errors import InputError
from algorace.problem import Source, Workspace
from algorace_problems.gnn_layer.data import GraphSource
from algorace_problems.gnn_layer.dataset import Dataset
from algorace_problems.gnn_layer.edges import Array, Edges
from algorace_problems.io.options import NodeOptions

if TYPE_CHECKING:
    from algorace_problems.io.graphs import Graph


class GraphFile(GraphSource, NodeOptions):
    """An edge list, Matrix Market or .npz, with features and labels from a table of nodes."""

    features: Literal["constant", "degree"] | None = Field(
        None, description="By default those in the files, or else constant."
    )
    unknown_nodes: Literal["error", "drop"] = Field(
        "error", description="What to do with an edge to a node that is not in `nodes`."
    )

    def _renumber_edges(self, graph: Graph, ids: Array, workspace: Workspace) -> Edges:
        """Return the edges with the nodes in the order of `ids`."""
        rows = {str(name): row for row, name in enumerate(ids.tolist())}
        indices = np.array([rows.get(str(name), -1) for name in graph.ids.tolist()])
        edges = Edges.of(graph.adjacency)
        sources, targets = indices[edges.sources], indices[edges.targets]
        is_known = (sources >= 0) & (targets >= 0)
        if unknown_count := int((~is_known).sum()):
            edge = is_known.argmin()
            example = graph.ids[(edges.sources if sources[edge] < 0 else edges.targets)[edge]]
            message = (
                f"{self.graph.name}: {unknown_count:,} of its edges have a node that is not in "
                f"`nodes`, such as {str(example)!r:.60}"
            )
            if self.unknown_nodes == "error":
                raise InputError(f"{message}; add the nodes, or set `unknown_nodes: drop`")
            workspace.note(f"{message}; they were dropped")
        shape = len(ids), len(ids)
        return Edges.from_coo(sources[is_known], targets[is_known], edges.weights[is_known], shape)

    def load(self, workspace: Workspace) -> Dataset:
        from scipy.sparse.csgraph import connected_components

        from algorace_problems.io.graphs import read_graph
        from algorace_problems.io.nodes import read_nodes

        # With `nodes`, `drop` lists columns of that table.
        graph = read_graph(self.model_copy(update={"drop": ()}) if self.nodes else self, workspace)
        nodes = read_nodes(self, graph, workspace, with_features=not self.features)
        if self.nodes:
            edges = self._renumber_edges(graph, nodes.ids, workspace)
        else:
            edges = Edges.of(graph.adjacency)
        features, batch = nodes.features, nodes.batch
        if features is None:
            features = self._make_default_features(self.features or "constant", edges)
        if batch is None:
            batch = connected_components(edges.unweighted().matrix().copy(), directed=False)[1]
        return self._make_dataset(edges, features, batch, nodes.labels)


READERS: dict[str, type[Source]] = {"graph": GraphFile}
