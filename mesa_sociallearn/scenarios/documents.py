"""TOML documents: reading them, changing a value by its dotted key, and saying where one is wrong."""

import contextlib
import json
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import pydantic

from ..core.errors import unknown

Document: TypeAlias = dict[str, Any]


class Table(pydantic.BaseModel):
    """A table of a file, which refuses unknown keys, and values of the wrong type."""

    model_config = pydantic.ConfigDict(strict=True, frozen=True, allow_inf_nan=False, defer_build=True)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: object) -> object:
        for key in table if isinstance(table, Mapping) else ():
            if key not in cls.model_fields:
                raise unknown("key", key, cls.model_fields)
        return table


Schema = TypeVar("Schema", bound=Table)


@contextlib.contextmanager
def naming(place: object) -> Iterator[None]:
    """Put the name of a file or a key before the message of any ``ValueError`` raised inside."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None


def read_document(path: Path) -> tuple[Document, str]:
    """Return a TOML file's content and its text."""
    from ..tables import source

    with source.naming(path):
        text, _ = source.decode(source.read_bytes(path))
    try:
        return tomllib.loads(text), text
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ValueError(f"{path} is not valid TOML: {error}.{_advice(text, str(error))}") from None


def _advice(text: str, error: str) -> str:
    """Return the line that an error names, with the remedy if it is a mistake that editors and Windows invite."""
    number = error.partition("(at line ")[2].partition(",")[0]
    if not number.isdecimal():
        return ""
    line = text.split("\n")[int(number) - 1].strip()
    remedies = {
        "“”‘’„": "Use straight quotes.",
        "`": "Remove the Markdown fence.",
        "\xa0": "It has a non-breaking space; type a plain one.",
        "\\": "Write paths with / or in 'single quotes'.",
    }
    remedy = next((advice for marks, advice in remedies.items() if set(marks) & set(line)), None)
    return f" The line is: {line[:100]}\n{remedy or 'Text needs quotes, and decimals take a point.'}"


def parse_value(text: str) -> object:
    """Return a value typed on the command line: a TOML value if it is one, and otherwise the text itself."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def quoted(part: str) -> str:
    """Return a name as one part of a dotted key."""
    return json.dumps(part, ensure_ascii=False) if {".", '"'} & set(part) else part


def _parts(key: str) -> list[str]:
    """Split a dotted key, in which a part that holds a dot is quoted as in TOML."""
    if '"' not in key:
        return key.split(".")
    parts, table = [], parse_value(f"{{{key} = 0}}")
    while isinstance(table, dict):
        ((part, table),) = table.items()
        parts.append(part)
    return parts or [key]


def value_at(document: Document, key: str) -> object:
    """Return the value at a dotted key."""
    value: object = document
    for part in _parts(key):
        if not isinstance(value, dict) or part not in value:
            raise unknown("key", part, value if isinstance(value, dict) else ())
        value = value[part]
    return value


def with_value(document: Document, key: str, value: object) -> Document:
    """Return a copy of a document with a value at a dotted key."""

    def change(table: object, parts: Sequence[str]) -> Any:
        if not parts:
            return value
        table = table if isinstance(table, dict) else {}
        return table | {parts[0]: change(table.get(parts[0], {}), parts[1:])}

    return dict(change(document, _parts(key)))


def validate(schema: type[Schema], document: Document) -> Schema:
    """Return a checked document, or raise an error that names the first wrong key."""
    try:
        return schema.model_validate(document)
    except pydantic.ValidationError as failure:
        errors = [(_key_of(error["loc"], document), error) for error in failure.errors()]
    # Each form that a value may take gives its own error; the one that got furthest is the form that was meant.
    key, error = max(
        (entry for entry in errors if entry[1]["loc"][:1] == errors[0][1]["loc"][:1]),
        key=lambda entry: (entry[1]["type"] == "value_error", len(entry[0])),
    )
    if error["type"] == "missing":
        raise ValueError(f"The key {f'{key}.' if key else ''}{error['loc'][-1]} is missing.")
    if error["type"] == "value_error":
        raise ValueError(f"{f'in {key}: ' if key else ''}{error['ctx']['error']}")
    forms = dict.fromkeys(_wanted(other["msg"]) for place, other in errors if place == key)
    raise ValueError(f"{key} {' or '.join(forms).replace(' or should be', ' or')}, not {error['input']!r:.80}.")


def _wanted(message: str) -> str:
    message = message.partition(" ")[2].partition(" or instance of")[0].partition(" after validation")[0]
    for theirs, ours in (("dictionary", "table"), ("a valid integer", "a whole number"), ("a valid string", "text")):
        message = message.replace(theirs, ours)
    return message.replace("a valid ", "a ")


def _key_of(location: Sequence[str | int], document: object) -> str:
    """Return the dotted key of an error, leaving out the steps that only pydantic knows."""
    key = ""
    for part in location:
        if isinstance(document, dict) and part in document:
            key, document = f"{key}.{part}", document[part]
        elif isinstance(document, list) and isinstance(part, int) and part < len(document):
            key, document = f"{key}[{part}]", document[part]
    return key.removeprefix(".")
