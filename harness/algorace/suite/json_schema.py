"""A JSON Schema of suites, for editors. It is less strict than the validation of a run."""

import json
from typing import Any

from algorace.plugins.registry import (
    all_algorithms,
    get_entry_points,
    list_problem_names,
    load_algorithm,
    load_problem,
)
from algorace.problem import Algorithm, Settings
from algorace.suite.schema import (
    BenchmarkSpec,
    ChartSpec,
    EntrySpec,
    GateSpec,
    MeasureSpec,
    SuiteSpec,
)

Schema = dict[str, Any]


def _make_array_schema(item: Schema) -> Schema:
    return {"type": "array", "items": item}


def _inline_schema(schema: Any, definitions: Schema) -> Any:
    """Inline references, and accept numbers as strings: YAML 1.1 editors parse 1e6 as one."""
    if isinstance(schema, list):
        return [_inline_schema(item, definitions) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        return _inline_schema(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    plain = {
        key: _inline_schema(value, definitions) for key, value in schema.items() if key != "$defs"
    }
    if plain.get("type") in ("integer", "number"):
        plain |= {"type": [plain["type"], "string"], "pattern": r"^[-+.\d][\d_.eE+-]*$"}
    return plain


def _make_model_schema(model: type[Settings], **overrides: Schema) -> Schema:
    raw = model.model_json_schema()
    schema: Schema = _inline_schema(raw, raw.get("$defs", {}))
    schema["properties"] |= overrides
    return schema


def _make_sweep_schema(model: type[Settings]) -> Schema:
    schema = _make_model_schema(model)
    for key, field_schema in schema["properties"].items():
        # A file name is accepted in place of a list, as for `hash_params` and `init`.
        file = [{"type": "string"}] if '"array"' in json.dumps(field_schema) else []
        single_value = {"anyOf": [field_schema, *file]}
        annotations = {
            name: field_schema[name] for name in ("description", "default") if name in field_schema
        }
        schema["properties"][key] = {
            **annotations,
            "anyOf": [single_value, _make_array_schema(single_value)],
        }
    return schema


def _make_data_schema(algorithm: Algorithm[Any, Any]) -> Schema:
    choices = [_make_sweep_schema(reader) for reader in algorithm.readers.values()]
    for name, generator in algorithm.generators.items():
        schema = _make_sweep_schema(generator)
        schema["properties"]["generator"] = {"const": name}
        choices.append(schema | {"required": ["generator", *schema.get("required", [])]})
    return {"anyOf": choices}


def _make_conditional(values: dict[str, str], then: Schema) -> Schema:
    properties = {key: {"const": value} for key, value in values.items()}
    return {
        "if": {"properties": properties, "required": list(values)},
        "then": {"properties": then},
    }


def _list_algorithm_rules() -> list[Schema]:
    rules = []
    for problem, name in all_algorithms():
        algorithm, algorithms = load_algorithm(problem, name), load_problem(problem).algorithms
        params = _make_sweep_schema(algorithm.params)
        del params["properties"]["threads"]
        # An entry's `params` may supply what the benchmark leaves out.
        params.pop("required", None)
        condition = {"problem": problem} | ({"algorithm": name} if len(algorithms) > 1 else {})
        rules.append(
            _make_conditional(condition, {"params": params, "data": _make_data_schema(algorithm)})
        )
        if algorithm is algorithms[0]:
            choices = {"enum": [other.name for other in algorithms]}
            rules.append(_make_conditional({"problem": problem}, {"algorithm": choices}))
    return rules


def format_json_schema() -> str:
    name = {"type": "string", "examples": list(get_entry_points("algorace"))}
    entry = {"anyOf": [name, _make_model_schema(EntrySpec)]}
    names = {"anyOf": [name, _make_array_schema(name)]}
    inherited: dict[str, Schema] = {
        "backends": {
            "anyOf": [_make_array_schema(entry), {"type": "object", "additionalProperties": entry}]
        },
        "measure": _make_sweep_schema(MeasureSpec),
    }
    benchmark = _make_model_schema(
        BenchmarkSpec,
        problem={
            "anyOf": [{"enum": list_problem_names()}, {"type": "string", "pattern": r"\.py$"}]
        },
        expect=_make_array_schema(_make_model_schema(GateSpec, backend=names, over=names)),
        **inherited,
    )
    suite = _make_model_schema(
        SuiteSpec,
        benchmarks=_make_array_schema(benchmark | {"allOf": _list_algorithm_rules()}),
        charts=_make_array_schema(_make_model_schema(ChartSpec)),
        **inherited,
    )
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return json.dumps({"$schema": dialect, **suite, "title": "algorace suite"}, indent=1)
