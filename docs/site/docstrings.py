"""A Griffe extension, so that docstrings can be written for `help()` and still be typeset."""

import html
import re
import textwrap
from typing import Any

import griffe

EQUATION = re.compile(r"(?<=\n\n)(?: {4}.*(?:\n|$))+")
SECTION = re.compile(r"^[A-Z][a-z]+:\n", re.MULTILINE)
SUBSCRIPT = re.compile(r"_(?:\{(.*?)\}|([A-Za-z0-9α-ω]+))")


def typeset(docstring: str) -> str:
    """Make HTML of the indented blocks before the first section, and mark the doctests."""

    def equation(block: re.Match[str]) -> str:
        text = SUBSCRIPT.sub(r"<sub>\1\2</sub>", html.escape(textwrap.dedent(block[0]).rstrip()))
        return f'<div class="equation">{text}</div>\n'

    end = section.start() if (section := SECTION.search(docstring)) else len(docstring)
    sections = re.sub(r"^Example:$", "Examples:", docstring[end:], flags=re.MULTILINE)
    return EQUATION.sub(equation, docstring[:end]) + sections


class Typeset(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        if obj.docstring:
            obj.docstring.value = typeset(obj.docstring.value)
