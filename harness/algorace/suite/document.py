"""A YAML file as plain values, with the line number of each key for error messages."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import Composer
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.events import AliasEvent
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from algorace.errors import InputError

MAX_BYTES = 128 * 1024
MAX_DEPTH = 20
MAX_VALUES = 5000

Location = tuple[str | int, ...]


class _BoundedComposer(Composer):
    """Enforces the limits while parsing. An alias counts as all the values that it expands to."""

    def __init__(self, loader: Any = None) -> None:
        super().__init__(loader)
        self.warn_double_anchors = False
        self._depth = 0
        self._value_count = 0
        self._sizes: dict[int, int] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.parser.peek_event()
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise _make_yaml_error(f"nesting is deeper than the limit of {MAX_DEPTH} levels", event)
        initial_count = self._value_count
        node = super().compose_node(parent, index)
        self._depth -= 1
        if not isinstance(event, AliasEvent):
            self._value_count += 1
            self._sizes[id(node)] = self._value_count - initial_count
        elif id(node) in self._sizes:
            self._value_count += self._sizes[id(node)]
        else:
            raise _make_yaml_error("an alias refers to a value that contains it", event)
        if self._value_count > MAX_VALUES:
            raise _make_yaml_error(
                f"more than the limit of {MAX_VALUES} values, with aliases expanded", event
            )
        return node


def _make_yaml_error(problem: str, event: Any) -> MarkedYAMLError:
    return MarkedYAMLError(problem=problem, problem_mark=event.start_mark)


class _Constructor(SafeConstructor):
    def check_mapping_key(self, node: Any, key_node: Any, mapping: Any, key: Any, _: Any) -> bool:
        if key in mapping:
            raise _make_yaml_error(f"duplicate key {key!r}", key_node)
        return True


# No setting is a date, so a name such as 2027-01-02 stays text.
_Constructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


@dataclass(frozen=True)
class Document:
    name: str
    directory: Path
    content: Any
    root: Node | None = None

    def make_error(self, location: Location, message: str) -> InputError:
        """Create an error whose message gives the file, the line and the key."""
        key = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in location)
        line = "" if self.root is None else f":{_find_line(self.root, location)}"
        return InputError(": ".join(filter(None, (self.name + line, key.lstrip("."), message))))


def _find_line(node: Node, location: Location) -> int:
    mark = node.start_mark
    for step in location:
        if isinstance(node, MappingNode):
            pairs = [pair for pair in node.value if pair[0].value == str(step)]
            if not pairs:
                break
            mark, node = pairs[-1][0].start_mark, pairs[-1][1]
        elif isinstance(node, SequenceNode) and isinstance(step, int) and step < len(node.value):
            node = node.value[step]
            mark = node.start_mark
    return int(mark.line) + 1


def read_document(path: Path) -> Document:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(raw) > MAX_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_BYTES // 1024} KiB for a suite")
    yaml = YAML(typ="safe", pure=True)
    yaml.Composer, yaml.Constructor = _BoundedComposer, _Constructor
    try:
        root = yaml.compose(raw)
        content = None if root is None else yaml.constructor.construct_document(root)
    except MarkedYAMLError as error:
        cause = ", ".join(filter(None, (error.context, error.problem)))
        if "'\\t'" in cause:
            cause += "; indent with spaces, not tabs"
        raise InputError(f"{path}:{error.problem_mark.line + 1}: {cause}") from None
    except (YAMLError, ValueError, TypeError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path}: not YAML in UTF-8: {cause}") from None
    return Document(str(path), path.resolve().parent, content, root)
