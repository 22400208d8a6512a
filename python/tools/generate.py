"""Writes the files that must spell out the library's options: Python's types, R's help page and the manual's.

Install the package from this checkout, and then run `python python/tools/generate.py`.
"""

import inspect
import itertools
import re
import statistics
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any

import conformal_ite as ci
from conformal_ite._options import DECLARED, KEYWORDS, described

REPOSITORY = Path(__file__).resolve().parents[2]
NOTICE = "Written by python/tools/generate.py from the library's options. Do not edit."

TYPES = f'''"""Each function's keywords, for type checkers."""

# {NOTICE}

from collections.abc import Callable
from typing import Any, TypedDict

from ._options import File, Name, Words
'''

R_HELP = r"""% NOTICE
\name{ite_settings}
\alias{ite_settings}
\title{Further settings}
\description{
Every flag of the command \code{conformal-ite} is an argument, with \verb{_} for \code{-}. Those that a function does
not list go in its \code{...}. One that has no meaning for the function is refused. Each is followed here by the
commands that take it: \code{analyze} is \code{\link{ite_analyze}}, and so on. \code{accept} is for a
\link[=conformalite-package]{stop}.
}
SECTIONS
\section{Running}{
\itemize{
\item \code{threads}: by default all cores. A result never depends on it.
\item \code{progress}: \code{TRUE}, \code{FALSE}, or a function of a stage's name, its finished steps and all its steps.
By default, work of over a second shows a bar in an interactive session. \code{quiet} hides it.
\item \code{verbose}: print the method and the checks.
}
}
\examples{
study <- ite_generate(rows = 300, dim = 3, seed = 1)
ite_analyze(outcome ~ ., study, treatment, learner = "linear", side = "lower", gamma = 1.5, threads = 1, seed = 1)
}
"""

MANUAL = f"""<!-- {NOTICE} -->

# Options

Every flag is also a keyword in [Python](python.md) and an argument in [R](r.md), with `_` for `-`. The
[reference](reference.md#flags) has the flags for running, and what does not combine. A default among a flag's choices
is the first. Brackets name the commands that take a flag, where they differ from its section's.
"""
MOST_CHOICES = 10
VALUES = {"column": "COL", "amount": "COL\\|NUMBER", "range": "LO,HI", "file": "FILE", "switch": ""}


def python_types() -> str:
    text = TYPES
    for command, keywords in KEYWORDS.items():
        function = getattr(ci, command, None) or getattr(ci.Model, command)
        named = inspect.getargs(function.__code__).args
        text += f"\n\nclass {command.title()}(TypedDict, total=False):\n"
        text += "".join(
            f"    {name}: {keyword.annotation}\n" for name, keyword in keywords.items() if name not in named
        )
    return text


def r_item(option: dict[str, Any]) -> str:
    commands = ", ".join(command for command, options in DECLARED.items() if option in options)
    text = re.sub(r"[%{}\\]", r"\\\g<0>", f"`{option['name']}`: {described(option)} ({commands})")
    text = re.sub(r"`(.+?)`", r"\\code{\1}", text)
    return textwrap.fill(rf"\item {text}", 120, break_on_hyphens=False) + "\n"


def by_heading(show: Callable[[dict[str, Any]], str]) -> dict[str, str]:
    """Each section of the help, with every option of it once."""
    sections: dict[str, dict[str, None]] = {}
    for options in DECLARED.values():
        for option in options:
            sections.setdefault(option["heading"], {})[show(option)] = None
    return {heading: "".join(items) for heading, items in sections.items()}


def r_help() -> str:
    parts = [f"\\section{{{heading}}}{{\n\\itemize{{\n{items}}}\n}}" for heading, items in by_heading(r_item).items()]
    return R_HELP.replace("NOTICE", NOTICE).replace("SECTIONS", "\n".join(parts))


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def takers(option: dict[str, Any]) -> str:
    own = [command for command, options in DECLARED.items() if option in options]
    others = [command for command in DECLARED if command not in own]
    return ", ".join(own) if len(own) <= len(others) + 2 else "all but " + ", ".join(others)


def manual_row(option: dict[str, Any], usual: str) -> str:
    value, text = option.get("value") or VALUES.get(option["kind"], "A,B"), described(option)
    if option["kind"] == "choice" and len(value[1]) > MOST_CHOICES:
        text = f"{option['help']} The [reference](reference.md) has the choices."
    elif option["kind"] == "choice" and option["default"] in (None, value[1][0]):
        value, text = "\\|".join(value[1]), option["help"]
    usage = f"{flag(option['name'])} {value if isinstance(value, str) else value[0]}".strip()
    text = re.sub(r"`(\w+)`", lambda name: f"`{flag(name[1])}`", text)
    text = re.sub(r'"(\S+?)"', r"`\1`", text).replace("*", r"\*")
    return f"| `{usage}` | {text}{'' if takers(option) == usual else f' ({takers(option)})'} |\n"


def manual_section(heading: str, options: list[dict[str, Any]]) -> str:
    usual = statistics.mode(takers(option) for option in options)
    rows = "".join(manual_row(option, usual) for option in options)
    return f"\n## {heading}\n\nFor {usual}.\n\n| flag | meaning |\n| --- | --- |\n{rows}"


def manual() -> str:
    sections: dict[str, list[dict[str, Any]]] = {}
    for option in itertools.chain(*DECLARED.values()):
        if option not in sections.setdefault(option["heading"], []):
            sections[option["heading"]].append(option)
    return MANUAL + "".join(itertools.starmap(manual_section, sections.items()))


def files() -> dict[Path, str]:
    return {
        REPOSITORY / "python/conformal_ite/_keywords.py": python_types(),
        REPOSITORY / "r/man/ite_settings.Rd": r_help(),
        REPOSITORY / "docs/options.md": manual(),
    }


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text, encoding="utf-8")
