"""`algorace.create`: a backend's object, for use outside a run."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from pydantic import ValidationError

from algorace.errors import InputError, Unsupported, format_unknown_name
from algorace.hookspecs import Factory
from algorace.plugins.backends import LoadedBackend
from algorace.plugins.registry import get_entry_points, load_algorithm
from algorace.problem import Params
from algorace.records import Backend


@cache
def _load_factory(problem: str, algorithm: str, backend: str) -> Factory:
    if backend not in get_entry_points("algorace"):
        raise InputError(format_unknown_name("backend", backend, get_entry_points("algorace")))
    factory = LoadedBackend(Backend(backend)).get_factory(problem, algorithm)
    if factory is None:
        raise Unsupported(f"{backend} does not offer {algorithm}")
    return factory


def create(
    problem: str,
    algorithm: str,
    backend: str,
    params: Mapping[str, Any] | Params | None = None,
) -> Any:
    """Create a backend's object for an algorithm: the same object that a run times.

    Args:
        problem: The problem's name, such as "sketch".
        algorithm: The algorithm's name, such as "count_min".
        backend: The name of an installed backend, such as "cython".
        params: The algorithm's parameters, as a mapping or as the `Params` object that a factory
            receives. Omitted parameters have their defaults.

    Returns:
        An object with the methods that the problem's page lists.

    Raises:
        InputError: A name is unknown, or `params` is invalid.
        Unsupported: The backend does not implement `algorithm`, or not with these `params`.
        Unavailable: A dependency of the backend is not installed.
    """
    model = load_algorithm(problem, algorithm).params
    if type(params) is model:
        return _load_factory(problem, algorithm, backend)(params)
    try:
        validated = model.model_validate({} if params is None else params)
    except ValidationError as failure:
        error = failure.errors()[0]
        location = ".".join(map(str, (algorithm, *error["loc"][:1])))
        raise InputError(f"{location}: {model.explain(error)}") from None
    return _load_factory(problem, algorithm, backend)(validated)
