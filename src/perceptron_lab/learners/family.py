"""The built-in learners. They use the same interface as a user's function, and are its examples.

To add one, write its function here and name it in conf/learner/NAME.yaml. The first line of its
docstring describes it in reports. docs/learners.md explains the arguments, results and traits.
"""

import math

import numpy as np

from perceptron_lab.base.arrays import Floats
from perceptron_lab.learners.covariance import (
    create_covariance,
    multiply_covariance,
    update_distribution,
    update_to_confidence,
)
from perceptron_lab.learners.declarations import traits

VERSIONS = {"passive_aggressive": 2, "romma": 2, "alma": 2}
"""A learner's version is 1 unless listed. Raise it when the same options give other results."""

_POSITIVE = "a number above 0", lambda value: value > 0
_FINITE_POSITIVE = "a finite number above 0", lambda value: 0 < value < math.inf
_NON_NEGATIVE = "a finite number of 0 or more", lambda value: 0 <= value < math.inf
_CONFIDENCE = "a number above 0.5, up to 0.999999", lambda value: 0.5 < value <= 0.999999
_COVARIANCE = "full, diagonal", lambda value: value in ("full", "diagonal")


@traits(scale_free=True, mistake_driven=True)
def perceptron(weights: Floats, point: Floats, label: float, lr: float, error: float) -> float:
    """Adds a misclassified sample to the weights, or subtracts it.

    Rosenblatt, 1958.
    """
    return lr * error


@traits(idle_above="margin", sparse=True)
def margin(
    weights: Floats, point: Floats, label: float, lr: float, net: float, margin: float = 1.0
) -> float:
    """Also updates on a sample that is classified correctly by no more than the margin.

    Krauth and Mézard, 1987.
    """
    return lr * label if label * net <= margin else 0.0


@traits(
    idle_above=1.0,
    sparse=True,
    requires={
        "C": _POSITIVE,
        "variant": ("pa1, pa2", lambda variant: variant in ("pa1", "pa2")),
        "tolerance": _NON_NEGATIVE,
    },
)
def passive_aggressive(
    weights: Floats,
    point: Floats,
    label: float,
    lr: float,
    net: float,
    square: float,
    C: float = 1.0,
    variant: str = "pa1",
    tolerance: float = 1e-9,
) -> float:
    """Takes the smallest step that gives the sample a margin of 1, limited or damped by C.

    PA-I and PA-II of Crammer, Dekel, Keshet, Shalev-Shwartz and Singer, 2006.
    """
    loss = max(0.0, 1 - label * net)
    # Without the tolerance, rounding leaves a loss that changes the weights' last bits for ever.
    if loss < tolerance or square == 0:
        return 0.0
    if variant == "pa2":
        return label * loss / (square + 0.5 / C)
    return label * min(C, loss / square)


@traits(sparse=True)
def adaline(weights: Floats, point: Floats, label: float, lr: float, net: float) -> float:
    """Moves the net input towards the label on every sample, by gradient descent on squared error.

    Widrow and Hoff, 1960.
    """
    return lr * (label - net)


@traits(mistake_driven=True, state=(1.0, 1.0), zero_start=True, sparse=True)
def winnow(
    weights: Floats, point: Floats, label: float, lr: float, sample_weight: float, state: Floats
) -> Floats:
    """Multiplies on a mistake, where the perceptron adds. Its weights are a difference, u − v.

    Littlestone's balanced Winnow, 1989.
    """
    new_weights = np.empty(len(point))
    for index in range(len(point)):
        factor = np.exp(lr * sample_weight * label * point[index])
        state[0, index] *= factor
        state[1, index] /= factor
        new_weights[index] = state[0, index] - state[1, index]
    return new_weights


@traits(shrinks=True, requires={"regularization": _NON_NEGATIVE, "power": _NON_NEGATIVE})
def pegasos(
    weights: Floats,
    point: Floats,
    label: float,
    lr: float,
    net: float,
    step: int,
    regularization: float = 0.01,
    power: float = 0.5,
) -> tuple[float, float]:
    """Trains a linear support vector machine by gradient descent, with a decaying learning rate.

    Shalev-Shwartz, Singer and Srebro, 2007.
    """
    rate = lr / step**power
    return 1 - rate * regularization, rate * label if label * net <= 1 else 0.0


@traits(mistake_driven=True, shrinks="all")
def romma(
    weights: Floats,
    point: Floats,
    label: float,
    lr: float,
    net: float,
    square: float,
    weights_square: float,
    sample_weight: float,
) -> tuple[float, float]:
    """On a mistake, takes the shortest weights that fit the sample and a summary of the past ones.

    The relaxed online maximum margin algorithm of Li and Long, 2002.
    """
    product = square * weights_square
    determinant = product - net * net
    if determinant > 1e-12 * product:
        scale = (product - label * net) / determinant
        tau = weights_square * (label - net) / determinant
    elif square > 0:  # the weights are 0 or parallel to the point, so only the sample can be fitted
        scale, tau = 0.0, label / square
    else:
        scale, tau = 1.0, 0.0
    # On inseparable data ‖w‖ grows exponentially. At this size only its direction has any effect.
    if weights_square > 2.0**400:
        scale, tau = scale / 2.0**100, tau / 2.0**100
    return 1 - sample_weight + sample_weight * scale, sample_weight * tau


@traits(
    shrinks="all",
    requires={
        "alpha": ("a number above 0, up to 1", lambda alpha: 0 < alpha <= 1),
        "C": _FINITE_POSITIVE,
    },
)
def alma(
    weights: Floats,
    point: Floats,
    label: float,
    lr: float,
    net: float,
    square: float,
    weights_square: float,
    sample_weight: float,
    modifications: int,
    alpha: float = 0.9,
    C: float = math.sqrt(2),
) -> tuple[float, float]:
    """Approximates the largest margin to a factor of 1 − alpha, with weights in the unit ball.

    ALMA of Gentile, 2001, with p = 2 and B = 1 / alpha.
    """
    point_norm, decay = math.sqrt(square), math.sqrt(modifications + 1.0)
    if square == 0 or label * net > point_norm * (1 - alpha) / (alpha * decay):
        return 1.0, 0.0
    tau = label * C / (decay * point_norm)
    scale = 1 / math.sqrt(max(1.0, weights_square + 2 * tau * net + tau * tau * square))
    return 1 - sample_weight + sample_weight * scale, sample_weight * scale * tau


@traits(
    mistake_driven=True,
    state=create_covariance,
    sparse=True,
    requires={"a": _FINITE_POSITIVE, "covariance": _COVARIANCE},
)
def second_order(
    weights: Floats,
    point: Floats,
    label: float,
    lr: float,
    net: float,
    state: Floats,
    a: float = 1.0,
    covariance: str = "full",
) -> Floats:
    """The perceptron on features that are whitened by the samples misclassified so far.

    Cesa-Bianchi, Conconi and Gentile, 2005. The weights are (a·I + Σ p·pᵀ)⁻¹ Σ y·p over those
    samples, which the Sherman-Morrison formula updates.
    """
    direction, variance = multiply_covariance(state, point)
    beta = 1 / (variance + a)
    return update_distribution(weights, state, direction, (label - net) * beta, beta)


@traits(
    state=create_covariance,
    sparse=True,
    requires={"confidence": _CONFIDENCE, "covariance": _COVARIANCE},
)
def confidence_weighted(
    weights: Floats,
    point: Floats,
    label: float,
    lr: float,
    net: float,
    state: Floats,
    confidence: float = 0.7,
    covariance: str = "full",
) -> Floats | None:
    """Keeps a Gaussian over the weights, and makes it classify each sample with a set confidence.

    The exact convex form of Crammer, Dredze and Pereira, 2008.
    """
    return update_to_confidence(weights, point, label, net, state, confidence, math.inf)


@traits(
    idle_above=1.0,
    state=create_covariance,
    sparse=True,
    requires={"r": _FINITE_POSITIVE, "covariance": _COVARIANCE},
)
def arow(
    weights: Floats,
    point: Floats,
    label: float,
    lr: float,
    net: float,
    state: Floats,
    r: float = 1.0,
    covariance: str = "full",
) -> Floats | None:
    """Steps towards a margin of 1, further along the directions in which it has seen less data.

    Adaptive regularization of weight vectors, by Crammer, Kulesza and Dredze, 2009.
    """
    if label * net >= 1:
        return None
    direction, variance = multiply_covariance(state, point)
    beta = 1 / (variance + r)
    return update_distribution(weights, state, direction, (label - net) * beta, beta)


@traits(
    state=create_covariance,
    sparse=True,
    requires={"C": _POSITIVE, "confidence": _CONFIDENCE, "covariance": _COVARIANCE},
)
def scw(
    weights: Floats,
    point: Floats,
    label: float,
    lr: float,
    net: float,
    state: Floats,
    C: float = 1.0,
    confidence: float = 0.75,
    covariance: str = "full",
) -> Floats | None:
    """Confidence-weighted learning with each step limited to C, which tolerates noisy labels.

    SCW-I of Wang, Zhao and Hoi, 2012.
    """
    return update_to_confidence(weights, point, label, net, state, confidence, C)


def similarity(
    left: Floats, right: Floats, kernel: str = "poly", degree: int = 2, gamma: float = 1.0
) -> Floats:
    """Return the kernel matrix [left row, right row]: (1 + x·y)^degree or exp(−gamma·‖x − y‖²)."""
    if kernel == "rbf":
        # Centre on one of the points, so that no digits cancel far from the origin.
        left, right = left - left[0], right - left[0]
        squares = (left**2).sum(axis=1)[:, None] + (right**2).sum(axis=1) - 2 * left @ right.T
        return np.asarray(np.exp(-gamma * np.maximum(squares, 0)))
    products = left @ right.T
    for row in products:  # NumPy's own power is slower, and its last bit varies by processor
        base = row + 1
        row[:] = base
        for _ in range(int(degree) - 1):
            row *= base
    return products


@traits(
    scale_free=True,
    mistake_driven=True,
    similarity=similarity,
    requires={
        "kernel": ("poly, rbf", lambda kernel: kernel in ("poly", "rbf")),
        "degree": ("a whole number from 1 to 100", lambda degree: degree in range(1, 101)),
        "gamma": _POSITIVE,
    },
)
def kernel(weights: Floats, point: Floats, label: float, lr: float, error: float) -> float:
    """The perceptron with a weight for each sample, so that a kernel gives a nonlinear boundary.

    Aizerman, Braverman and Rozonoer, 1964.
    """
    return lr * error
