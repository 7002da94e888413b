"""Converting functions from a script, a REPL or a notebook to a suite."""

import pickle
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from algorace.errors import InputError
from algorace.implementation import Code, Implementation
from algorace.suite.document import Document
from algorace.suite.pickling import FunctionPickler, digest_function
from algorace_worker.loader import CODE_SUFFIXES
from algorace_worker.serialization import pickle_with_layout

# Workers import this in place of the caller's script, so the script needs no `if __name__` guard.
# With the digest in it, the module's source changes whenever the pickled code does.
_MODULE_TEMPLATE = """\
# {digest}
import pickle, sys
with open(__file__.removesuffix("py") + "pickle", "rb") as file:
    sys.path[:0] = [entry for entry in pickle.load(file) if entry not in sys.path]
    function = pickle.load(file)
"""


def _export_code(code: Code, label: str, module_path: Path) -> str:
    """Write `code` as a module if it is an object, and return its target."""
    if isinstance(code, str):
        module, _, name = code.rpartition(":")
        return f"{Path(module).resolve()}:{name}" if module.endswith(CODE_SUFFIXES) else code
    if not callable(code):
        raise InputError(f"{label} is not a function, but {code!r:.60}")
    try:
        with module_path.with_suffix(".pickle").open("wb") as file:
            cloudpickle.dump([str(Path(entry).absolute()) for entry in sys.path], file)
            FunctionPickler(file).dump(code)
        digest = digest_function(code)
    except Exception as error:
        raise InputError(f"{label} cannot be sent to another process: {error}") from error
    module_path.with_suffix(".py").write_text(_MODULE_TEMPLATE.format(digest=digest))
    return f"{module_path.name}.py:function"


def _export_entry(item: Code | Implementation, label: str, module_path: Path) -> dict[str, Any]:
    implementation = item if isinstance(item, Implementation) else Implementation(item)
    entry = {"compile_args": implementation.compile_args}
    for key, field in (("name", "function"), ("setup", "setup"), ("postprocess", "postprocess")):
        if (code := getattr(implementation, field)) is not None:
            entry[key] = _export_code(
                code, label, module_path.with_name(f"{module_path.name}_{field}")
            )
    return entry


def _list_names(item: Code | Implementation) -> list[str]:
    """Possible labels, from the shortest to the most specific."""
    code = item.function if isinstance(item, Implementation) else item
    if isinstance(code, str):
        flags = item.compile_args if isinstance(item, Implementation) else ()
        name, flags_text = (
            code.rpartition(":")[2],
            flags if isinstance(flags, str) else " ".join(flags),
        )
        return [name, f"{name} {flags_text}".strip(), f"{code} {flags_text}".strip()]
    name = getattr(code, "__name__", type(code).__name__).strip("<>")
    qualified_name = getattr(code, "__qualname__", name).rpartition("<locals>.")[2].strip("<>")
    return [
        name,
        qualified_name,
        f"{getattr(code, '__module__', None) or ''}.{qualified_name}".lstrip("."),
    ]


def _label_functions(items: Sequence[Code | Implementation]) -> dict[str, Code | Implementation]:
    """Label each function with its shortest unique name, or else with its name and position."""
    all_names, labels = list(map(_list_names, items)), []
    for position, names in enumerate(all_names, 1):
        group = [other for other in all_names if other[0] == names[0]]
        levels = (i for i in range(len(names)) if len({other[i] for other in group}) == len(group))
        labels.append(next((names[level] for level in levels), f"{names[0]} {position}"))
    return dict(zip(labels, items, strict=True))


def _make_constant_generator(content: bytes) -> Callable[[], Any]:
    return lambda: pickle.loads(content)


def _convert_setting(value: Any) -> Any:
    """Convert NumPy values and ranges to plain values. A list is a sweep, and a tuple is not."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, tuple):
        return tuple(map(_convert_setting, value))
    return list(map(_convert_setting, value)) if isinstance(value, list | range) else value


def make_function_suite(
    directory: Path,
    functions: Mapping[str, Code | Implementation] | Sequence[Code | Implementation],
    make_args: Code | tuple[Any, ...] | None,
    compare: Code | None,
    phases: Mapping[str, Code] | None,
    data: Mapping[str, Any],
    params: Mapping[str, Any],
    settings: Mapping[str, Any],
) -> Document:
    """Write each function as a module in `directory`, and return the suite that names them."""
    labeled = functions if isinstance(functions, Mapping) else _label_functions(list(functions))
    if isinstance(make_args, tuple):
        if data:
            raise InputError(f"`{next(iter(data))}` requires `make_args` to be a function")
        try:
            make_args = _make_constant_generator(pickle_with_layout(make_args))
        except Exception as error:
            raise InputError(f"the arguments cannot be sent to another process: {error}") from error
    generator = (
        None
        if make_args is None
        else _export_code(make_args, "make_args", directory / "_make_args")
    )
    steps = phases and {
        name: _export_code(step, name, directory / f"_step_{index}")
        for index, (name, step) in enumerate(phases.items())
    }
    benchmark = {
        "name": settings["name"],
        "problem": "function",
        "data": {key: _convert_setting(v) for key, v in data.items()} | {"generator": generator},
        "params": {
            **params,
            "compare": compare and _export_code(compare, "compare", directory / "_compare"),
            "phases": steps,
        },
        "backends": {
            label: _export_entry(item, label, directory / f"_entry_{index}")
            for index, (label, item) in enumerate(labeled.items())
        },
    }
    measure = {key: _convert_setting(value) for key, value in settings["measure"].items()}
    return Document("race", directory, {**settings, "measure": measure, "benchmarks": [benchmark]})
