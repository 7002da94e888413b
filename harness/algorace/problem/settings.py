"""Validated, frozen settings: an algorithm's `params`, and a benchmark's `data`."""

import os
from abc import abstractmethod
from pathlib import Path
from typing import Annotated, Any, ClassVar, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo, field_validator
from pydantic_core import ErrorDetails

from algorace.errors import format_unknown_name
from algorace.problem.workspace import Workspace
from algorace_worker.loader import CODE_SUFFIXES, map_remote_path, split_target

QUERY_TIME = "query-time"
"""Marks a parameter that no phase with `changes=True` reads: `Annotated[int, QUERY_TIME]`.

The entries of a sweep over it share one built object.
"""


def resolve_file(path: str | os.PathLike[str], info: ValidationInfo) -> Path:
    """Resolve the path in a setting. Call it from a pydantic validator.

    Args:
        path: An absolute path, or one relative to the suite file. Without a suite file, it is
            relative to the working directory. "~" is expanded.
        info: The validator's `ValidationInfo`.

    Returns:
        The absolute path.

    Raises:
        ValueError: The path does not exist, or is not a regular file.
    """
    directory: Path = (info.context or {}).get("directory", Path.cwd())
    resolved = (directory / Path(path).expanduser()).resolve()
    if not resolved.is_file():
        cause = "is not a regular file" if resolved.exists() else "does not exist"
        raise ValueError(f"{resolved} {cause}")
    return resolved


def resolve_target(target: str, info: ValidationInfo) -> str:
    module, name = split_target(target)
    is_local_file = module.endswith(CODE_SUFFIXES) and map_remote_path(Path(module)) == Path(module)
    return f"{resolve_file(module, info)}:{name}" if is_local_file else target


Target = Annotated[str, AfterValidator(resolve_target)]
"""A field type for user code: "file.py:name" or "module:name". Only child processes load it."""
InputFile = Annotated[Path, AfterValidator(resolve_file)]
"""A field type for the path of an existing file, relative to the suite file."""
Count = Annotated[int, Field(ge=1)]
"""A field type for an integer of at least 1."""
Seed = Annotated[int, Field(ge=0)]


def _accepts_bool(annotation: object) -> bool:
    return annotation in (bool, Any) or any(map(_accepts_bool, get_args(annotation)))


class Settings(BaseModel):
    """The base class of `Params` and `Source`: an immutable pydantic model.

    Validation rejects unknown keys, NaN, infinities, and booleans in place of numbers.
    """

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )

    @field_validator("*", mode="before")
    @classmethod
    def _reject_bool_as_number(cls, value: object, info: ValidationInfo) -> object:
        field = cls.model_fields[str(info.field_name)]
        if isinstance(value, bool) and not _accepts_bool(field.annotation):
            raise ValueError(f"{str(value).lower()} is not a valid value here")
        return value

    @classmethod
    def explain(cls, error: ErrorDetails) -> str:
        """Format a validation error for the user.

        Args:
            error: One item of `ValidationError.errors()` for this model.

        Returns:
            The message, without the key's location.
        """
        if error["type"] == "extra_forbidden":
            return format_unknown_name("key", error["loc"][-1], cls.model_fields)
        if error["type"] == "missing":
            return "this key is required"
        if error["type"] == "value_error":
            return str(error["ctx"]["error"])
        return f"{error['msg']}, got {error['input']!r:.60}"


class Params(Settings):
    """An algorithm's parameters. A subclass adds a field for each key under `params`.

    All of the algorithm's randomness must be derivable from the fields, so that every backend can
    compute the same output.

    Workers validate `model_dump(mode="json")` again, which must give an equal object. A parameter
    that names a file is therefore replaced by the file's content during validation.
    """

    seed: Seed = Field(0, description="Seeds all of the algorithm's randomness.")
    threads: Count = Field(1, description="The maximum number of threads.")

    @classmethod
    def list_query_time_fields(cls) -> frozenset[str]:
        """Return the names of the fields that are marked `QUERY_TIME`."""
        fields = cls.model_fields.items()
        return frozenset(name for name, field in fields if QUERY_TIME in field.metadata)


class Source(Settings):
    """A generator or reader of inputs. A subclass adds a field for each key under `data`.

    It runs once for each combination of its settings, in a child process, and is not timed.
    """

    size_key: ClassVar[str] = "n"
    """The field that sets the input's size. Scaling charts and timeout predictions use it."""

    seed: Seed = 0
    """Seeds a generator. In a suite, the default is `measure.seed`."""

    def get_default_params(self) -> dict[str, Any]:
        """Derive parameters from the data, such as the distance metric that a file declares.

        The host calls this for each case while it loads the suite, so it must be fast.

        Returns:
            Values by parameter name, which a suite's `params` override. The default is none.
        """
        return {}

    @abstractmethod
    def load(self, workspace: Workspace) -> Any:
        """Generate or read the inputs.

        Args:
            workspace: Scratch storage, and callbacks for progress and notes.

        Returns:
            Any picklable object, usually a frozen dataclass of arrays.

        Raises:
            InputError: A file is malformed or ambiguous. The run ends with exit code 2.
        """
