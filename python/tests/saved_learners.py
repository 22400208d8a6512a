"""The users' models inside the released pickles. Their names and attributes must stay."""

import numpy as np


class LeastSquares:
    def fit(self, x, y):
        self.line_ = np.linalg.lstsq(self._terms(x), np.asarray(y, float), rcond=None)[0]
        return self

    def predict(self, x):
        return self._terms(x) @ self.line_

    def _terms(self, x):
        numbers = x.select_dtypes("number") if hasattr(x, "columns") else x
        return np.c_[np.ones(len(x)), np.asarray(numbers, float)]


class LinearChance(LeastSquares):
    classes_ = np.array([0, 1])

    def predict_proba(self, x):
        chance = self.predict(x).clip(0.1, 0.9)
        return np.c_[1 - chance, chance]
