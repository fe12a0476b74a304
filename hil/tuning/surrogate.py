"""A Gaussian process: what a few noisy runs say about the calibrations between them."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

Floats = NDArray[np.float64]

USUAL_REACH = 0.8  # over this share of a parameter's range, the cost changes by its own spread
USUAL_SPREADS = 0.8, 0.5, 0.2  # of what all conditions share, of what one has alone, and of the noise


class Surrogate:
    """Each run tried a point of the unit cube in one condition. Conditions share a part of their shape."""

    def __init__(self, points: Floats, conditions: NDArray[np.int64], costs: Floats) -> None:
        self._points, self._count = points, int(conditions.max()) + 1
        self._same = conditions[:, None] == conditions
        self._costs = (costs - costs.mean()) / (costs.std() or 1)
        self._usual = np.log([USUAL_REACH] * points.shape[1] + [*USUAL_SPREADS])

    def fitted(self) -> Floats:
        """The likeliest logarithms of the reaches and the spreads."""
        bounds = [(usual - 3, usual + 3) for usual in self._usual]
        return minimize(self._unlikeliness, self._usual, bounds=bounds, options={"maxiter": 15}).x

    def predict(self, points: Floats, shape: Floats) -> tuple[Floats, Floats]:
        """The mean cost over all conditions, in units of its spread, and its standard deviation."""
        factor, (shared, own, _) = self._factor(shape), np.exp(2 * shape[-3:])
        variance = shared + own / self._count
        covariance = variance * _matern(points, self._points, shape)
        explained = np.sum(covariance * cho_solve(factor, covariance.T).T, axis=1)
        return covariance @ cho_solve(factor, self._costs), np.sqrt(np.maximum(variance - explained, 0))

    def _factor(self, shape: Floats) -> tuple[Floats, bool]:
        """Each condition also has a level of its own."""
        shared, own, noise = np.exp(2 * shape[-3:])
        alike = (shared + own * self._same) * _matern(self._points, self._points, shape)
        return cho_factor(alike + self._same + noise * np.eye(len(alike)))

    def _unlikeliness(self, shape: Floats) -> float:
        factor = self._factor(shape)
        misfit = self._costs @ cho_solve(factor, self._costs) + np.sum((shape - self._usual) ** 2)
        return misfit / 2 + np.log(np.diag(factor[0])).sum()


def _matern(these: Floats, those: Floats, shape: Floats) -> Floats:
    reach = np.exp(shape[:-3])
    distance = math.sqrt(5) * cdist(these / reach, those / reach)
    return (1 + distance + distance**2 / 3) * np.exp(-distance)
