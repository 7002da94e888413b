"""Arguments from a user's generator."""

import contextlib
from typing import Any

from pydantic import ConfigDict

from algorace.errors import InputError, PluginError
from algorace.problem import Source, Target, Workspace
from algorace_worker.arguments import TUPLE_KEY, build_arguments
from algorace_worker.arguments import Arguments as Arguments
from algorace_worker.serialization import is_portable


def _encode_setting(value: Any) -> Any:
    """Keep a tuple apart from a list in JSON, and make a whole float an integer.

    YAML reads 1e6 as a float, and a generator almost always expects a size.
    """
    if isinstance(value, tuple):
        return {TUPLE_KEY: list(map(_encode_setting, value))}
    is_size = isinstance(value, float) and value.is_integer() and abs(value) >= 10
    return int(value) if is_size else value


class UserGenerator(Source):
    """Calls `generator(rng, ...)` with every other setting, for a tuple of arguments."""

    model_config = ConfigDict(extra="allow")

    generator: Target | None = None

    def model_post_init(self, _context: object) -> None:
        settings = self.model_extra or {}
        if settings and self.generator is None:
            raise ValueError(f"`{next(iter(settings))}` requires a `generator` that takes it")
        settings.update({key: _encode_setting(value) for key, value in settings.items()})

    def load(self, workspace: Workspace) -> Arguments:
        recipe = self.model_dump(mode="json")
        if workspace.is_for_environments:
            with contextlib.suppress(Exception):
                if is_portable(values := build_arguments(recipe)):
                    return Arguments(values, recipe)
            # They need the library, so each worker makes them, and reports any error.
            return Arguments(None, recipe)
        try:
            return Arguments(build_arguments(recipe), recipe)
        except PluginError as error:
            raise InputError(str(error)) from None
