"""The hook specifications. A hook only registers an object, and never runs in a timed region."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import pluggy

hookspec = pluggy.HookspecMarker("algorace")
"""pluggy's marker for a hook specification of algorace. Backends and problems do not need it."""
hookimpl = pluggy.HookimplMarker("algorace")
"""The decorator that marks a function as the implementation of the hook of the same name."""

Factory = Callable[[Any], Any]
Reporter = Callable[[Any], Mapping[str, str]]
"""A function from an `algorace.Run` to the text of each of its files, by file name."""


class BackendHooks:
    """The hooks of a backend: one for each built-in problem.

    A third-party problem has a hook of the same form, named after the problem. A backend implements
    only the hooks of the problems that it supports.

    A hook is called in a child process, after the backend is imported and before anything is timed:
    to list the backend's algorithms, and again in each worker that measures one. `algorace.create`
    and `algorace.testing` call it in the caller's process.

    A hook returns a factory: a class or function that takes the validated, frozen `params` and
    returns the object whose methods are timed. A factory with its own method or randomness sets the
    attribute `own_method = True`.

    Raises:
        Unavailable: A dependency is not installed. The row is `unavailable`. Any other exception
            that is not `Unsupported` makes it an `error`.
        Unsupported: Raised by the factory or its object for parameters or data that it does not
            handle. The row is `skipped`.
    """

    @hookspec(firstresult=True)
    def sketch(self, algorithm: str) -> Factory | None:
        """Provide a stream summary. Called before a `sketch` case is measured.

        The timed phases are `update(keys, weights=None)` and `query`.

        Args:
            algorithm: The algorithm's name, such as "count_min".

        Returns:
            A factory, or `None` if the backend does not implement `algorithm`.
        """

    @hookspec(firstresult=True)
    def ann_index(self, algorithm: str) -> Factory | None:
        """Provide a nearest-neighbour index. Called before an `ann_index` case is measured.

        The timed phases are `build(points)` and `query(queries, k)`, which returns `(ids,
        distances)`.

        Args:
            algorithm: "exact", "lsh" or "graph".

        Returns:
            A factory, or `None` if the backend does not implement `algorithm`.
        """

    @hookspec(firstresult=True)
    def clusterer(self, algorithm: str) -> Factory | None:
        """Provide a clustering algorithm. Called before a `clusterer` case is measured.

        The timed phase is `fit(points, weights=None)`, which sets the attribute `labels`.

        Args:
            algorithm: "kmeans", "stream_kmeans", "gmm" or "spectral".

        Returns:
            A factory, or `None` if the backend does not implement `algorithm`.
        """

    @hookspec(firstresult=True)
    def tree_splitter(self, algorithm: str) -> Factory | None:
        """Provide a split finder or a tree. Called before a `tree_splitter` case is measured.

        The timed phases are `fit(X, y)` and, for a tree, `predict(X)`.

        Args:
            algorithm: "best_split", "tree" or "histogram_tree".

        Returns:
            A factory, or `None` if the backend does not implement `algorithm`.
        """

    @hookspec(firstresult=True)
    def sgd_model(self, algorithm: str) -> Factory | None:
        """Provide a model trained by SGD. Called before an `sgd_model` case is measured.

        The timed phases are `fit(X, y)` and `predict(X)`.

        Args:
            algorithm: "logistic", "kalman" or "rnn".

        Returns:
            A factory, or `None` if the backend does not implement `algorithm`.
        """

    @hookspec(firstresult=True)
    def gnn_layer(self, algorithm: str) -> Factory | None:
        """Provide a message-passing layer. Called before a `gnn_layer` case is measured.

        The timed phases are `prepare(adjacency)`, whose row v lists the sources of node v, and
        `forward(features)`. `node_classifier` has `fit` between them.

        Args:
            algorithm: The algorithm's name, such as "gcn".

        Returns:
            A factory, or `None` if the backend does not implement `algorithm`.
        """


class HostHooks:
    """The hooks that register problems and reporters.

    If one raises an exception or returns `None`, loading the plugin fails with an `AlgoraceError`
    that names it.
    """

    @hookspec(firstresult=True)
    def algorace_problem(self) -> Any:
        """Register a problem, from the entry-point group `algorace.problems` or from a file.

        Called once in each process that uses the problem: the host while it loads a suite, the
        validation server and the workers.

        Returns:
            An `algorace.problem.Problem`.
        """

    @hookspec(firstresult=True)
    def algorace_reporter(self) -> Reporter | None:
        """Register a reporter, from the entry-point group `algorace.reporters`.

        Called in the process that writes reports, possibly more than once. The reporter itself is
        called after a run has been measured, and by `algorace report`.

        Returns:
            A function that takes an `algorace.Run` and returns a mapping from file name to text.
            The files are written to the run directory.
        """
