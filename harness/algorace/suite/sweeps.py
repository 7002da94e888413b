"""Sweeps: a list in place of a single value expands to one combination for each item."""

import itertools
import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import PurePath
from typing import Annotated, Any, Self

from pydantic import TypeAdapter, ValidationError

from algorace.problem import Settings
from algorace.suite.document import Document, Location
from algorace.suite.schema import validate
from algorace_worker.redaction import hide_home_directory, hide_url_passwords


@cache
def _get_adapter(model: type[Settings], key: str) -> TypeAdapter[Any]:
    field = model.model_fields[key]
    return TypeAdapter(Annotated[field.annotation, *field.metadata, None])  # type: ignore[arg-type]


def _is_sweep(model: type[Settings], key: str, value: object, document: Document) -> bool:
    if not isinstance(value, list):
        return False
    if key not in model.model_fields:
        return model.model_config.get("extra") == "allow"

    def list_errors(candidate: object) -> list[Any]:
        try:
            _get_adapter(model, key).validate_python(
                candidate, context={"directory": document.directory}
            )
        except ValidationError as failure:
            return failure.errors()
        return []

    value_errors = list_errors(value)
    has_item_error = any(isinstance(step, int) for error in value_errors for step in error["loc"])
    return bool(value_errors) and not (has_item_error and list_errors(value[0]))


def format_setting(value: object) -> str:
    if isinstance(value, str | PurePath):
        return str(value)
    if isinstance(value, tuple):
        return f"({','.join(map(format_setting, value))}{',' * (len(value) == 1)})"
    return json.dumps(value, separators=(",", ":"), default=str)


@dataclass(frozen=True)
class Point[SettingsT: Settings]:
    """One combination of a sweep."""

    settings: SettingsT
    written: dict[str, Any]
    origins: dict[str, Location]
    swept: tuple[str, ...]

    @property
    def resolved(self) -> dict[str, Any]:
        return self.settings.model_dump(mode="json")

    @property
    def shown(self) -> dict[str, Any]:
        """Each setting as one table cell: numbers as validated, files and lists as written."""
        shown: dict[str, Any] = {}
        for key, value in self.resolved.items():
            if isinstance(value, int | float):
                shown[key] = value
            elif self.written.get(key) is not None:
                shown[key] = _truncate_middle(
                    hide_url_passwords(hide_home_directory(format_setting(self.written[key])))
                )
            elif isinstance(value, str):
                shown[key] = value
        return shown


def _truncate_middle(text: str) -> str:
    return text if len(text) <= 120 else f"{text[:57]}...{text[-60:]}"


@dataclass(frozen=True)
class Sweep[SettingsT: Settings]:
    """A mapping from a suite, with the keys whose lists are sweeps."""

    model: type[SettingsT]
    document: Document
    location: Location
    written: Mapping[str, Any]
    origins: Mapping[str, Location]
    swept: tuple[str, ...]

    @classmethod
    def from_layers(
        cls,
        model: type[SettingsT],
        document: Document,
        *layers: tuple[Location, Mapping[str, Any]],
    ) -> Self:
        """Merge layers of settings. Later layers override earlier ones."""
        written = {key: value for _, layer in layers for key, value in layer.items()}
        origins = {key: (*location, key) for location, layer in layers for key in layer}
        swept = tuple(
            key for key, value in written.items() if _is_sweep(model, key, value, document)
        )
        for key in swept:
            if not written[key]:
                raise document.make_error(origins[key], "an empty list leaves nothing to run")
        return cls(model, document, layers[-1][0], written, origins, swept)

    @property
    def count(self) -> int:
        return math.prod(len(self.written[key]) for key in self.swept)

    def iterate_points(
        self, defaults: Mapping[str, Any], base_point: Point[Any] | None = None
    ) -> Iterator[Point[SettingsT]]:
        """Validate each combination. It overrides `base_point`, which overrides `defaults`."""
        for choice in itertools.product(*(enumerate(self.written[key]) for key in self.swept)):
            written = {**(base_point.written if base_point else {}), **self.written}
            origins = {**(base_point.origins if base_point else {}), **self.origins}
            for key, (index, value) in zip(self.swept, choice, strict=True):
                written[key], origins[key] = value, (*origins[key], index)
            values = {**defaults, **written}
            settings = validate(self.model, values, self.document, self.location, origins)
            yield Point(settings, written, origins, self.swept)
