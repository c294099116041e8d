"""The YAML of study files and options: YAML 1.2 numbers, no repeated keys, and names that stay strings."""

import re
import unicodedata
from typing import Any

import yaml

import gms_hpc.study.schema  # noqa: F401 - registers the components, whose text options the parser must know
from gms_hpc.core.axis_values import is_plugin_reference
from gms_hpc.core.component import Component
from gms_hpc.errors import InputError

_TAG_PREFIX = "tag:yaml.org,2002:"
_CAPTION_KEYS = ("title", "label")
_INTEGER = re.compile(r"0|-?[1-9][0-9]*")
_FLOAT = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$")
# Text that is pasted from a web page or a word processor has these.
_ZERO_WIDTH_CHARACTERS = re.compile("[\u200b\u2060\ufeff]")


def parse_yaml(text: str | bytes, key: str = "") -> Any:
    """Parse `text`, which is a study, a component, or the value of the study's `key`. Return None if it is empty."""
    documents = []
    try:
        loader = _StudyLoader(text)
        while loader.check_node():
            node = loader.preserve_text(loader.get_node(), key)  # type: ignore[arg-type]
            document = loader.construct_document(node)
            if document is not None:
                documents.append(document)
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark or error.problem_mark
        location = f" near line {mark.line + 1}" if mark else ""
        hint = _describe_non_ascii(mark) if mark else ""
        raise InputError(
            f"broken YAML{location}: {error.problem}.{hint} "
            "Write 'key: value', close every bracket, and indent with spaces."
        ) from None
    except yaml.YAMLError, RecursionError:
        raise InputError("this is not YAML text. Save the study as plain text in UTF-8.") from None
    if len(documents) > 1:
        raise InputError("there are several YAML documents. Keep one study in a file.")
    return documents[0] if documents else None


class _StudyLoader(yaml.SafeLoader):
    """Rejects repeated keys, and reads numbers as YAML 1.2 does: 1e-3 is a number, 010 is ten, and 1:30 is a string."""

    def __init__(self, text: str | bytes) -> None:
        super().__init__(text)
        self.buffer: str = _ZERO_WIDTH_CHARACTERS.sub("", self.buffer)

    def peek(self, index: int = 0) -> str:
        """Scan every Unicode space as an ASCII space. Scalars are copied from the buffer, so they are unchanged."""
        character = super().peek(index)
        return " " if unicodedata.category(character) == "Zs" else character

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """Construct the mapping `node`, in which a key such as `on` is a string and not a Boolean."""
        self.flatten_mapping(node)
        node.value = [
            (_tag_as_string(key) if key.tag == f"{_TAG_PREFIX}bool" else key, value) for key, value in node.value
        ]
        return super().construct_mapping(node, deep)

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        """Compose a mapping, and raise `InputError` if it repeats a key."""
        node = super().compose_mapping_node(anchor)
        seen_keys = set()
        for key, _ in node.value:
            if str(key.value) in seen_keys:
                raise InputError(f"the key '{key.value}' is repeated on line {key.start_mark.line + 1}. Keep one.")
            seen_keys.add(str(key.value))
        return node

    def preserve_text(self, node: yaml.Node, key: str, is_text_option: bool = False) -> yaml.Node:
        """Return `node`, the value of `key`, with its titles, labels and names tagged as strings: NO is not False.

        `is_text_option` means that `node` holds names or paths. Nodes are copied, because an alias can share one with
        a value of another type.
        """
        if isinstance(node, yaml.ScalarNode):
            return _tag_as_string(node) if _is_text_scalar(node, key, is_text_option) else node
        if isinstance(node, yaml.SequenceNode):
            items = [self.preserve_text(item, "", is_text_option) for item in node.value]
            return yaml.SequenceNode(node.tag, items, node.start_mark, node.end_mark)
        assert isinstance(node, yaml.MappingNode)
        return self._preserve_mapping_text(node)

    def _preserve_mapping_text(self, node: yaml.MappingNode) -> yaml.MappingNode:
        """Apply `preserve_text` to each value of `node`, with the text options of the component that it names."""
        self.flatten_mapping(node)
        values_by_key = {_normalize_key(key_node): value_node.value for key_node, value_node in node.value}
        component_name = values_by_key.get("name")
        text_options = set() if component_name is None else _find_text_options(component_name)
        entries = []
        for key_node, value_node in node.value:
            key = _normalize_key(key_node)
            if key == "label" or not is_plugin_reference(component_name):  # A plug-in's option types are unknown.
                value_node = self.preserve_text(value_node, key, key in text_options)
            entries.append((key_node, value_node))
        return yaml.MappingNode(node.tag, entries, node.start_mark, node.end_mark)

    def construct_number(self, node: yaml.ScalarNode) -> int | float | str:
        """Convert `node` to a decimal integer or a float. Return its text if it is neither."""
        for number_type in (int, float):
            try:
                return number_type(node.value)
            except ValueError:
                continue
        return node.value


_StudyLoader.add_implicit_resolver(f"{_TAG_PREFIX}float", _FLOAT, list("-+.0123456789"))
for _tag in ("int", "float"):
    _StudyLoader.add_constructor(f"{_TAG_PREFIX}{_tag}", _StudyLoader.construct_number)
for _tag in ("timestamp", "value"):  # No key takes a date, or YAML 1.1's "=".
    _StudyLoader.add_constructor(f"{_TAG_PREFIX}{_tag}", lambda _loader, node: node.value)


def _normalize_key(node: yaml.Node) -> str:
    return str(node.value).strip().lower()


def _is_text_scalar(node: yaml.ScalarNode, key: str, is_text_option: bool) -> bool:
    """Return whether `node`, the value of `key`, must stay a string. `key` is empty for an item of a list."""
    if key in _CAPTION_KEYS:
        return node.value not in ("", "~")
    is_unset = node.tag == f"{_TAG_PREFIX}null" and bool(key)  # In a list, null is a name.
    return is_text_option and not is_unset and not _INTEGER.fullmatch(node.value)


def _tag_as_string(node: yaml.Node) -> yaml.ScalarNode:
    return yaml.ScalarNode(f"{_TAG_PREFIX}str", node.value, node.start_mark, node.end_mark)


def _find_text_options(component_name: Any) -> set[str]:
    """Return the options that take names or paths in the built-in components `component_name`, of any kind."""
    normalized_name = str(component_name).strip().lower()
    options: set[str] = set()
    for classes_by_name in Component.registry.values():
        for name, component_class in classes_by_name.items():
            if name.lower() == normalized_name:
                options |= component_class.list_text_options()
    return options


def _describe_non_ascii(mark: Any) -> str:
    """Name a character near an error's `mark` that resembles YAML syntax or is invisible, such as an en dash."""
    numbered_lines = list(enumerate((mark.buffer or "").splitlines(), 1))
    # The scanner can detect an error one line late.
    for line_number, line in numbered_lines[max(mark.line - 1, 0) : mark.line + 1]:
        for character in line.partition("#")[0]:
            if not character.isascii() and unicodedata.category(character).startswith(("P", "Cf")):
                description = f"U+{ord(character):04X} ({unicodedata.name(character)})"
                return f" Line {line_number} has {description}, which is not ASCII."
    return ""
