"""The options for reading a table. Python, the commands and scenario files all take them from here.

Help reads this file, so it imports nothing heavy.
"""

import dataclasses
from collections.abc import Sequence
from typing import Annotated, NamedTuple, get_args

from ..core.errors import check_choice, check_count

SEPARATORS = {"\t": "tab", ";": "semicolon", ",": "comma", "|": "bar", " ": "space"}


class Flag(NamedTuple):
    """An option as the command line shows it."""

    spelling: str
    metavar: str | None
    help: str


@dataclasses.dataclass(frozen=True)
class TableFormat:
    """What a caller says about a file. Whatever is ``None`` is worked out, or refused if the file is ambiguous."""

    separator: Annotated[str | None, Flag("--separator", "NAME", "comma, semicolon, tab, space or a character.")] = None
    decimal: Annotated[str | None, Flag("--decimal", ".|,", "The decimal mark, if in doubt.")] = None
    encoding: Annotated[str | None, Flag("--encoding", "NAME", "If not UTF-8, UTF-16 or Windows-1252.")] = None
    header: Annotated[bool | None, Flag("--header/--no-header", None, "Whether the first row names columns.")] = None
    skip: Annotated[int | None, Flag("--skip", "LINES", "The number of lines above the table, if in doubt.")] = None
    sheet: Annotated[str | None, Flag("--sheet", "NAME", "The workbook's sheet, if it has several.")] = None
    comments: Annotated[bool | None, Flag("--comments/--no-comments", None, "Whether # and % start comments.")] = None
    missing: Annotated[Sequence[str], Flag("--missing-value", "WORD", "A word for missing. May be repeated.")] = ()

    def __post_init__(self) -> None:
        if self.separator is not None and len(self.separator) != 1:
            characters = {name: character for character, name in SEPARATORS.items()} | {r"\t": "\t"}
            check_choice("separator", self.separator, characters)
            object.__setattr__(self, "separator", characters[self.separator])
        check_choice("decimal mark", self.decimal, (".", ",", None))
        if not isinstance(self.header, bool | None):
            raise ValueError(f"header must be True or False, not {self.header!r}. To pass over lines, use skip=.")
        if self.skip is not None:
            check_count("skip", self.skip, least=0)
        words = [self.missing] if isinstance(self.missing, str | int | float) else self.missing
        object.__setattr__(self, "missing", tuple(str(word) for word in words))


def declared(options: type[TableFormat]) -> dict[str, tuple[object, Flag]]:
    """Return each option's type and flag, by its keyword."""
    return {field.name: get_args(field.type) for field in dataclasses.fields(options)}
