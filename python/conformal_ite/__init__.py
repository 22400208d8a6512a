"""Intervals for individual treatment effects, by weighted conformal inference.

- `analyze` bounds the effect on every subject of a study.
- `fit` makes a `Model` for subjects who have neither outcome yet, and `ConformalITE` is that as an estimator.
- `panel` bounds the effect on each unit that is seen before and after its treatment.
- `within` bounds the effect on each unit that is seen under both treatments.
- `calibrate` puts intervals around the predictions of some other model.
- `simulate` measures coverage and width where the truth is known, and `generate` draws such a study.
- `conformal_ite.spark` does the first two on Spark.

The ITE is one subject's own effect: the columns `ite_lower` and `ite_upper`. The CATE is the effect expected for their
covariates: the column `cate`. A result's `estimates` has the average effect on everyone (ATE), on the treated (ATT) and
on the compliers (LATE), by augmented inverse probability weighting (AIPW). For times to an event, it is a difference in
restricted mean survival time (RMST).

Every flag of the command line is a keyword of the same name, with `_` for `-`. Frames are pandas, polars or Arrow, and
results come back as the kind that went in.
"""

from typing import TYPE_CHECKING

from ._errors import DataError, SettingsError, StudyError, StudyWarning
from ._jobs import analyze, calibrate, fit, generate, panel, simulate, within
from ._model import Calibration, Model, load
from ._native import VERSION
from ._own import AsFrame, Prefit, Quantiles
from ._results import Figure, Result

if TYPE_CHECKING:
    from ._estimator import ConformalITE
else:

    def __getattr__(name):
        # The estimator imports scikit-learn, for which nothing else should have to wait.
        if name != "ConformalITE":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from ._estimator import ConformalITE

        return ConformalITE

    def __dir__():
        return __all__


__version__ = VERSION
__all__ = [
    "AsFrame",
    "Calibration",
    "ConformalITE",
    "DataError",
    "Figure",
    "Model",
    "Prefit",
    "Quantiles",
    "Result",
    "SettingsError",
    "StudyError",
    "StudyWarning",
    "analyze",
    "calibrate",
    "fit",
    "generate",
    "load",
    "panel",
    "simulate",
    "within",
]
