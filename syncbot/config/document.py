"""YAML as the user meant it, with the line of every value.

PyYAML reads `3.10` as 3.1 and `no` as false, and lets a duplicate key win. So scalars stay text here, and the schema
decides what they mean.
"""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import yaml

from syncbot.errors import BadInput

MAX_BYTES = 1 << 20
MAX_VALUES = 100_000
MAX_DEPTH = 40

Location = tuple[str | int, ...]
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


@dataclass
class Document:
    name: str
    value: Any = None
    """Dicts, lists, strings and None."""
    places: dict[Location, tuple[int, int]] = field(default_factory=dict)
    complaints: list[tuple[tuple[int, int], str]] = field(default_factory=list)

    def complain(self, location: Sequence[str | int], message: str) -> None:
        """Note an error at the nearest enclosing place that the file has."""
        known: Location = ()
        for step in location:
            if (*known, step) in self.places:
                known = (*known, step)
            elif step != 0:  # A lone value that stands for a list of one has no index in the file.
                break
        self.complaints.append((self.places.get(known, (1, 1)), message))

    def raise_complaints(self) -> None:
        if self.complaints:
            lines = (f"{self.name}:{line}:{column}: {text}" for (line, column), text in sorted(set(self.complaints)))
            raise BadInput("\n".join(lines))


def read_document(data: bytes, name: str) -> Document:
    """Syntax errors raise at once. Duplicate keys become complaints, to be shown along with the schema's."""
    if len(data) > MAX_BYTES:
        raise BadInput(f"{name}: larger than {MAX_BYTES >> 20} MiB, the limit for a config file.")
    document = Document(name)
    text = _decode(data, name)
    try:
        root = yaml.compose(text, Loader=yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, name) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise BadInput(f"{name}:{line}: the control character U+{error.character:04X} is not allowed.") from None
    except RecursionError:
        raise BadInput(f"{name}: nested more than {MAX_DEPTH} levels deep.") from None
    if root is not None:
        document.value = _Builder(document).build(root, (), 0)
    return document


def _decode(data: bytes, name: str) -> str:
    encoding = next((encoding for mark, encoding in _BYTE_ORDER_MARKS if data.startswith(mark)), "utf-8-sig")
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{name}:{line}: this is not UTF-8 text.", "Save the file as UTF-8.") from None


def _syntax_error(error: yaml.MarkedYAMLError, name: str) -> BadInput:
    line, column = _place(error.problem_mark) if error.problem_mark else (1, 1)
    problem = " ".join(filter(None, (error.context, error.problem)))
    advice = ""
    if "'\\t'" in problem:
        advice = "Indent with spaces, not tabs."
    elif "alias" in problem:
        advice = 'Quote a value that starts with *, as in "**/*.py".'
    elif "mapping values are not allowed" in problem:
        advice = "Check the indentation, and quote a value that holds ': '."
    return BadInput(f"{name}:{line}:{column}: not valid YAML: {problem}.", advice)


def _place(mark: Any) -> tuple[int, int]:
    return mark.line + 1, mark.column + 1


class _Builder:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.count = 0

    def build(self, node: yaml.Node, location: Location, depth: int) -> Any:
        self._spend(depth)
        self.document.places.setdefault(location, _place(node.start_mark))
        if isinstance(node, yaml.SequenceNode):
            return [self.build(item, (*location, index), depth + 1) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            built = {}
            for name, (key, value) in self._pairs(node, depth).items():
                self.document.places[*location, name] = _place(key.start_mark)
                built[name] = self.build(value, (*location, name), depth + 1)
            return built
        return None if node.tag.endswith(":null") else node.value

    def _pairs(self, node: yaml.MappingNode, depth: int) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        """A mapping's own keys, over those that `<<` merges into it."""
        own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        merged: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for key, value in node.value:
            self._spend(depth)
            if key.tag.endswith(":merge"):
                for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if isinstance(source, yaml.MappingNode):
                        merged = self._pairs(source, depth + 1) | merged
                    else:
                        self._complain(key, "'<<' takes a mapping, or a list of them.")
            elif not isinstance(key, yaml.ScalarNode):
                self._complain(key, "a key must be plain text. Quote a value that starts with { or [.")
            else:
                if key.value in own:
                    first = own[key.value][0].start_mark.line + 1
                    self._complain(key, f"duplicate key '{key.value}', first given on line {first}.")
                own[key.value] = key, value
        return merged | own

    def _complain(self, node: yaml.Node, message: str) -> None:
        self.document.complaints.append((_place(node.start_mark), message))

    def _spend(self, depth: int) -> None:
        """Aliases let a small file stand for a huge or endless value."""
        self.count += 1
        if depth > MAX_DEPTH:
            raise BadInput(f"{self.document.name}: nested more than {MAX_DEPTH} levels deep.")
        if self.count > MAX_VALUES:
            raise BadInput(f"{self.document.name}: more than {MAX_VALUES:,} keys and values once aliases are expanded.")
