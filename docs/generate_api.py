"""Write `docs/api.md` from the docstrings of the public API.

It parses the source and imports none of it, so it needs no installed package. Parsing also finds
the docstrings of fields and constants, which Python does not keep at run time.
"""

import ast
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

SOURCE_DIRECTORY = Path(__file__).parent.parent / "harness"
API_PAGE = Path(__file__).with_name("api.md")
MAX_SIGNATURE_WIDTH = 90

MODULES = (
    "algorace",
    "algorace.problem",
    "algorace.hookspecs",
    "algorace.testing",
    "algorace.reporting",
)
HOOK_CLASSES = ("BackendHooks", "HostHooks")
INLINED_BASES = ("AnalyzedRun",)
"""Base classes that are not exported. Their members are listed under the subclass."""

INTRODUCTION = """\
# API reference

This page is generated from docstrings by `docs/generate_api.py`. [Concepts](concepts.md) defines
its terms, and [Plugins](plugins.md) explains how backends, problems and reporters fit together.
"""


@dataclass(frozen=True)
class Definition:
    """A function, class or assignment, with the module that contains it."""

    module: str
    name: str
    node: ast.stmt
    docstring: str


@cache
def parse_module(module: str) -> ast.Module:
    path = SOURCE_DIRECTORY.joinpath(*module.split("."))
    path = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    return ast.parse(path.read_text(encoding="utf-8"))


def list_definitions(module: str, body: list[ast.stmt]) -> Iterator[Definition]:
    for node, next_node in itertools.zip_longest(body, body[1:]):
        match node:
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                yield Definition(module, name, node, ast.get_docstring(node) or "")
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
                # An assignment's docstring is the string literal that follows it.
                following = ast.Module([next_node] if next_node else [], [])
                yield Definition(module, name, node, ast.get_docstring(following) or "")


def find_definition(module: str, name: str) -> Definition:
    """Follow imports from `module` to the statement that defines `name`."""
    tree = parse_module(module)
    for definition in list_definitions(module, tree.body):
        if definition.name == name:
            return definition
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and any(alias.name == name for alias in node.names):
            return find_definition(str(node.module), name)
    raise LookupError(f"{module} does not define or import {name}")


def list_exports(module: str) -> list[Definition]:
    names = HOOK_CLASSES
    if module != "algorace.hookspecs":
        match find_definition(module, "__all__").node:
            case ast.Assign(value=value):
                names = ast.literal_eval(value)
    return [find_definition(module, name) for name in names]


def list_members(definition: Definition) -> list[Definition]:
    """Return the public members of a class. Any other definition has none."""
    if not isinstance(definition.node, ast.ClassDef):
        return []
    members = list(list_definitions(definition.module, definition.node.body))
    for base in map(ast.unparse, definition.node.bases):
        if base in INLINED_BASES:
            members += list_members(find_definition(definition.module, base))
    return [m for m in members if not m.name.startswith("_") and m.name != "model_config"]


def is_function(node: ast.stmt) -> bool:
    """Return whether `node` is a function or method, and not a property."""
    return isinstance(node, ast.FunctionDef) and not any(
        ast.unparse(decorator).endswith("property") for decorator in node.decorator_list
    )


def list_parameters(function: ast.FunctionDef) -> list[str]:
    """Return the source of each parameter but `self` and `cls`, including a bare `*`."""
    arguments = function.args
    padding = [None] * (len(arguments.args) - len(arguments.defaults))

    def format_parameter(argument: ast.arg, default: ast.expr | None) -> str:
        return ast.unparse(argument) + (f" = {ast.unparse(default)}" if default else "")

    defaults = padding + arguments.defaults
    parameters = list(map(format_parameter, arguments.args, defaults, strict=True))
    if arguments.vararg or arguments.kwonlyargs:
        parameters.append("*" + (ast.unparse(arguments.vararg) if arguments.vararg else ""))
    parameters += map(format_parameter, arguments.kwonlyargs, arguments.kw_defaults, strict=True)
    if arguments.kwarg:
        parameters.append(f"**{ast.unparse(arguments.kwarg)}")
    return [parameter for parameter in parameters if parameter not in ("self", "cls")]


def format_signature(name: str, function: ast.FunctionDef) -> str:
    parameters = list_parameters(function)
    returns = None if function.name == "__init__" else function.returns
    result = f" -> {ast.unparse(returns)}" if returns else ""
    signature = f"{name}({', '.join(parameters)}){result}"
    if len(signature) > MAX_SIGNATURE_WIDTH:
        lines = "".join(f"    {parameter},\n" for parameter in parameters)
        signature = f"{name}(\n{lines}){result}"
    return f"```python\n{signature}\n```"


def format_docstring(docstring: str) -> str:
    """Convert the `Args:`, `Returns:` and `Raises:` sections to Markdown."""

    def format_section(match: re.Match[str]) -> str:
        title, body = match[1], match[2]
        if title == "Returns":
            return f"**Returns:** {' '.join(body.split())}"
        items = re.split(r"\n {4}(?=\S)", body)[1:]
        pairs = (" ".join(item.split()).split(": ", 1) for item in items)
        heading = "Parameters" if title == "Args" else title
        return f"**{heading}:**\n\n" + "\n".join(f"- `{name}`: {text}" for name, text in pairs)

    return re.sub(r"^(Args|Returns|Raises):((?:\n {4}.+)+)", format_section, docstring, flags=re.M)


def describe_attribute(member: Definition) -> tuple[str, str]:
    """Return the declaration and the description of a field or property."""
    match member.node:
        case ast.FunctionDef(returns=ast.expr() as annotation):
            return f"{member.name}: {ast.unparse(annotation)}", member.docstring
        case ast.AnnAssign(annotation=annotation, value=ast.Call(ast.Name("Field")) as call):
            keywords = {keyword.arg: keyword.value for keyword in call.keywords}
            declaration = f"{member.name}: {ast.unparse(annotation)} = {ast.unparse(call.args[0])}"
            return declaration, ast.literal_eval(keywords["description"])
        case ast.AnnAssign(annotation=annotation, value=ast.Call(ast.Name("field"))):
            return f"{member.name}: {ast.unparse(annotation)}", member.docstring
    return re.sub(r"ClassVar\[(.*?)\](?= =|$)", r"\1", ast.unparse(member.node)), member.docstring


def format_attribute(member: Definition) -> str:
    declaration, description = describe_attribute(member)
    return f"- `{declaration}`" + (f": {' '.join(description.split())}" if description else "")


def format_definition(name: str, definition: Definition, level: int) -> Iterator[str]:
    node = definition.node
    # The prefix gives the class `Run` and the function `run` different anchors.
    prefix = "class " if isinstance(node, ast.ClassDef) else ""
    yield f"{'#' * level} {prefix}{name}"
    if isinstance(node, ast.FunctionDef):
        yield format_signature(definition.name, node)
    elif isinstance(node, ast.ClassDef):
        for member in node.body:
            if isinstance(member, ast.FunctionDef) and member.name == "__init__":
                yield format_signature(definition.name, member)
        bases = [base for base in map(ast.unparse, node.bases) if base not in INLINED_BASES]
        if bases:
            yield f"Subclass of {', '.join(f'`{base}`' for base in bases)}."
    else:
        yield f"```python\n{ast.unparse(node)}\n```"
    yield format_docstring(definition.docstring)
    members = list_members(definition)
    yield "\n".join(format_attribute(m) for m in members if not is_function(m.node))
    for member in members:
        if is_function(member.node) and member.docstring:
            yield from format_definition(f"{name}.{member.name}", member, level + 1)


def format_page() -> str:
    blocks = [INTRODUCTION.rstrip()]
    blocks.append("\n".join(f"- [`{module}`](#{module.replace('.', '')})" for module in MODULES))
    for module in MODULES:
        blocks += [f"## {module}", ast.get_docstring(parse_module(module)) or ""]
        for definition in list_exports(module):
            blocks += format_definition(definition.name, definition, 3)
    return "\n\n".join(filter(None, blocks)) + "\n"


if __name__ == "__main__":
    API_PAGE.write_text(format_page(), encoding="utf-8")
