"""Ways to hand over models of your own, beside passing one as it is."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ._errors import SettingsError


@dataclass(frozen=True)
class Quantiles:
    """A pair of quantile regressors as the `learner`, whose intervals widen where the outcome is noisy.

    For `alpha=0.1`, set them to the levels 0.05 and 0.95. Other levels cost width, but no coverage.

    Attributes:
        lower: The model of the lower quantile.
        upper: The model of the upper quantile.
        centre: A model of the mean or median, for `ite_estimate`. By default that takes the middle of the two.
    """

    lower: Any
    upper: Any
    centre: Any = None


@dataclass(frozen=True)
class AsFrame:
    """A model that is to see the covariates as a pandas frame, with their names, categories, dates and gaps.

    A pipeline with a `ColumnTransformer`, a `FunctionTransformer` or an encoder gets that anyway. Other models get an
    array of numbers.
    """

    model: Any


class Prefit:
    """Models that were fitted on other data. They are never fitted again, so nearly all of the study calibrates.

    The guarantee holds only if none of the study's rows was among that other data.

    Args:
        model: A model, or a dict with one for each arm's label. A single model of the outcome serves every arm; if the
            treatment's column is among its features, it is told which.
        control: The control's model, together with `treated` and in place of `model`.
        treated: The treated arm's model.
    """

    def __init__(self, model: Any = None, *, control: Any = None, treated: Any = None) -> None:
        if (control is None) != (treated is None) or (model is None) == (control is None):
            raise SettingsError("Prefit takes one model, or a dict of them by arm, or both `control` and `treated`")
        self.model, self.control, self.treated = model, control, treated

    @property
    def models(self) -> list[Any]:
        """All of its models."""
        if self.model is None:
            return [self.control, self.treated]
        return list(self.model.values()) if isinstance(self.model, Mapping) else [self.model]

    def __repr__(self) -> str:
        given = f"control={self.control!r}, treated={self.treated!r}" if self.model is None else repr(self.model)
        return f"Prefit({given})"
