"""Each command's keywords, with their types and help. They follow from the options that the library declares."""

import inspect
import json
import os
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeAlias, TypeVar

from . import _native

Name: TypeAlias = str | int
"""A column."""
Label: TypeAlias = str | float
Words: TypeAlias = Label | Iterable[Label]
"""One column or label, several, or several in comma-separated text."""
File: TypeAlias = str | os.PathLike[str]

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Keyword(NamedTuple):
    annotation: str
    help: str


_ANNOTATIONS = {
    "switch": "bool | None",
    "number": "float | None",
    "count": "int | None",
    "text": "str | None",
    "choice": "str | None",
    "choices": "Words | None",
    "column": "Name | None",
    "columns": "Words | None",
    "label": "Any",
    "labels": "Words | None",
    "amount": "Any",
    "range": "tuple[float, float] | None",
    "file": "File | None",
}
RUNNING = {
    "threads": Keyword("int | None", "How many threads to use; by default all cores."),
    "quiet": Keyword("bool | None", "Hide the progress."),
    "verbose": Keyword("bool | None", "Print the method and the checks."),
    "progress": Keyword("bool | Callable[[str, int, int], object] | None", "Whether to show it, or who to tell."),
}
OWN_MODELS = ("learner", "propensity_model", "effect_model")

DECLARED: dict[str, list[dict[str, Any]]] = json.loads(_native.options())
_ALL = [option for options in DECLARED.values() for option in options]


def under(*headings: str) -> frozenset[str]:
    """The names of the options in these sections of the help."""
    return frozenset(option["name"] for option in _ALL if option["heading"] in headings)


def described(option: dict[str, Any]) -> str:
    """An option's help, with its choices and its default."""
    sentences = [option["help"]]
    if option["kind"] == "choice":
        sentences.append(f"One of {', '.join(map(json.dumps, option['value'][1]))}.")
    if option["kind"] != "switch" and option["default"] not in (None, "", []):
        sentences.append(f"By default {json.dumps(option['default']).removesuffix('.0')}.")
    return " ".join(sentences)


def _keywords(options: list[dict[str, Any]]) -> dict[str, Keyword]:
    keywords = {}
    for option in options:
        name, annotation, help = option["name"], _ANNOTATIONS[option["kind"]], described(option)
        if name in OWN_MODELS:
            annotation, help = "Any", f"{help} It may also be a model of your own."
        elif option["kind"] == "amount":
            help += " Those by arm may be a dict."
        keywords[name] = Keyword(annotation, help)
    if "learner" in keywords:
        keywords["effect_model"] = Keyword("Any", "A regressor of your own for the expected effect.")
    return keywords | RUNNING


KEYWORDS = {command: _keywords(options) for command, options in DECLARED.items()}
COLUMNS = frozenset(option["name"] for option in _ALL if option["kind"] == "column")
FILES = frozenset(option["name"] for option in _ALL if option["kind"] == "file")
READING = under("Ambiguous files")


def takes(command: str) -> Callable[[_Function], _Function]:
    """Spell out a function's `**keywords` in its signature and its help, for notebooks and shells."""

    def spell(function: _Function) -> _Function:
        signature, lines = inspect.signature(function), []
        *parameters, rest = signature.parameters.values()
        for name, (annotation, help) in sorted(KEYWORDS[command].items()):
            if name not in signature.parameters:
                parameters.append(inspect.Parameter(name, rest.KEYWORD_ONLY, default=None, annotation=annotation))
                lines.append(f"    {name}: {help}")
        function.__signature__ = signature.replace(parameters=[*parameters, rest])  # type: ignore[attr-defined]
        function.__doc__ = "\n".join([inspect.getdoc(function) or "", "", "Keyword Args:", *lines])
        return function

    return spell
