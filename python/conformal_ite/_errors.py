"""The package's exceptions and its warning."""

import inspect
import warnings
from collections.abc import Iterable, Mapping
from typing import Any


class DataError(ValueError):
    """The data, or a model file, cannot be used. The message names the cause and, where there is one, the remedy."""

    __module__ = "conformal_ite"


class StudyError(DataError):
    """Checks found what would make the numbers wrong. The message has each finding with its remedy.

    If you have looked into them and they are false alarms, call again with `accept=error.kinds`.

    Attributes:
        kinds: What was found, such as `["outcome-leak"]`.
    """

    __module__ = "conformal_ite"

    def __init__(self, message: str, kinds: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.kinds = list(dict.fromkeys(kinds))


class SettingsError(ValueError):
    """A keyword is unknown or out of range, or a combination of keywords has no meaning."""

    __module__ = "conformal_ite"


class StudyWarning(UserWarning):
    """Something to know before trusting or quoting a result.

    Attributes:
        kind: What it is about, such as "missing-outcomes".
        number: The measurement behind it, whose meaning depends on the kind.
        remedy: What to do.
        voids_claim: Whether a model of version 0.1 was stored in spite of this finding, which now stops a fit.
    """

    __module__ = "conformal_ite"
    kind: str = ""
    number: float | None = None
    remedy: str = ""
    voids_claim: bool = False


def warn(records: Iterable[Mapping[str, Any]]) -> None:
    """Issue a summary's warnings, at the first line of the stack that is outside this package."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    for record in records:
        warning = StudyWarning(f"{record['message']} {record['remedy']} [{record['kind']}]")
        warning.kind, warning.number = record["kind"], record["number"]
        warning.remedy, warning.voids_claim = record["remedy"], record["voids_claim"]
        warnings.warn(warning, stacklevel=level)
