"""Solvers that look for weights w with Zw > 0, where Z holds the samples times their labels' signs.

By Gordan's theorem, such weights exist exactly when Zᵀu = 0, Σu = 1, u ≥ 0 has no solution.
Non-negative least squares (NNLS) decides that 10 to 40 times faster than a simplex solver on wide
data, and its residual is the plane of the widest margin. It cannot be interrupted, so larger data
minimize the squared hinge loss instead: by Newton's method if dense, and by L-BFGS if sparse.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import OptimizeResult, brentq, minimize, nnls
from scipy.sparse import csr_array

from perceptron_lab.base.arrays import Flags, Floats
from perceptron_lab.datasets.matrices import FeatureMatrix

MAX_DENSIFIED_VALUES = 2_000_000

_MAX_NNLS_SIZE = 500  # the smaller dimension of Z; a call then takes under a second
_MAX_ITERATIONS = 300
_MAX_SPARSE_EVALUATIONS = 2000  # each costs about two epochs
_MAX_ELIMINATION_PASSES = 50
_ZERO_RESIDUAL = 1e-12
_SMALL_RESIDUAL = 1e-5
_MARGIN_TOLERANCE = 1e-7
_RIDGE_PER_ROW = 1e-14  # the square of the smallest margin that Newton's method resolves


def has_separating_plane(signed: FeatureMatrix) -> bool:
    """Return whether some weights give every row of `signed` a positive margin.

    For large sparse data the search is bounded, and False means that it found none.
    """
    if not isinstance(signed, np.ndarray):
        signed = drop_empty_columns(_eliminate_rows(signed))
        if not min(signed.shape):
            return not signed.shape[0]
        if signed.shape[0] * signed.shape[1] > MAX_DENSIFIED_VALUES:
            return separate_by_lbfgs(signed)
        signed = signed.toarray()
    if min(signed.shape) <= _MAX_NNLS_SIZE:
        return compute_margin(signed, maximize=False) > 0
    return separate_by_newton(signed)


def drop_empty_columns(matrix: csr_array) -> csr_array:
    is_used = np.zeros(matrix.shape[1], np.bool_)
    is_used[matrix.indices] = True
    return matrix if is_used.all() else matrix[:, np.flatnonzero(is_used)]


def compute_margin(signed: Floats, maximize: bool) -> float:
    """Return the margin of a separating plane (the widest, if `maximize`), or 0 if there is none.

    The solver gets a working set: its last support vectors, and the rows of smallest margin.
    """
    size = max(200, 3 * signed.shape[1])
    rows = np.unique(np.linspace(0, len(signed) - 1, min(size, len(signed))).astype(np.int64))
    for _ in range(_MAX_ITERATIONS):
        normal, is_support = _solve_widest_plane(signed[rows])
        margins = signed @ normal
        working_margin, margin = margins[rows].min(), float(margins.min())
        if working_margin <= 0:
            return 0.0
        if margin > (working_margin * (1 - _MARGIN_TOLERANCE) if maximize else 0):
            break
        rows = np.union1d(rows[is_support], np.argpartition(margins, size)[:size])
    return max(margin, 0.0)


def separate_by_newton(signed: Floats) -> bool:
    """Minimize the squared hinge loss until every margin is positive, or it has converged."""
    weights, margins = np.zeros(signed.shape[1]), np.zeros(len(signed))
    for _ in range(_MAX_ITERATIONS):
        is_active = margins < 1
        step = _solve_unit_margins(signed[is_active]) - weights
        weights += step * _find_step_length(margins, signed @ step)
        margins = signed @ weights
        if margins.min() > 0 or np.array_equal(is_active, margins < 1):
            break
    return bool(margins.min() > 0)


def separate_by_lbfgs(signed: csr_array) -> bool:
    """Minimize the squared hinge loss, in bounded time. A loss below 1 proves separability."""

    def compute_loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        shortfalls = np.maximum(1 - signed @ weights, 0)
        return float(shortfalls @ shortfalls), -2 * (shortfalls @ signed)

    def stop_if_separated(intermediate_result: OptimizeResult) -> None:
        if intermediate_result.fun < 0.5:
            raise StopIteration

    result = minimize(
        compute_loss_and_gradient,
        np.zeros(signed.shape[1]),
        jac=True,
        method="L-BFGS-B",
        callback=stop_if_separated,
        options={"maxfun": _MAX_SPARSE_EVALUATIONS, "gtol": 0},
    )
    return bool((signed @ result.x).min() > 0)


def _eliminate_rows(signed: csr_array) -> csr_array:
    """Remove rows that cannot affect separability. On texts, few rows remain.

    If a column has entries of one sign only, a large weight for it makes those rows' margins
    positive and changes no other row's.
    """
    for _ in range(_MAX_ELIMINATION_PASSES):
        has_positive, has_negative = np.zeros((2, signed.shape[1]), np.bool_)
        has_positive[signed.indices[signed.data > 0]] = True
        has_negative[signed.indices[signed.data < 0]] = True
        is_kept = signed @ (has_positive.astype(np.float64) - has_negative) <= 0
        if is_kept.all():
            break
        signed = signed[is_kept]
    return signed


def _solve_unit_margins(rows: Floats) -> Floats:
    """Return the weights that bring the margins of `rows` nearest to 1, by least squares."""
    is_tall = len(rows) >= rows.shape[1]
    gram = rows.T @ rows if is_tall else rows @ rows.T
    gram[np.diag_indices_from(gram)] += _RIDGE_PER_ROW * len(rows)
    solution = cho_solve(cho_factor(gram), rows.sum(axis=0) if is_tall else np.ones(len(rows)))
    return np.asarray(solution if is_tall else solution @ rows)


def _find_step_length(margins: Floats, margin_changes: Floats) -> float:
    """Return the fraction of a step that minimizes the squared hinge loss."""

    def compute_slope(length: float) -> float:
        return float(-margin_changes @ np.maximum(1 - margins - length * margin_changes, 0))

    return float(brentq(compute_slope, 0, 1)) if compute_slope(0) < 0 < compute_slope(1) else 1.0


def _solve_widest_plane(signed: Floats) -> tuple[Floats, Flags]:
    """Return the unit normal (zero if no plane separates the rows), and a mask of its support."""
    row_count, width = signed.shape
    columns = np.linalg.qr(signed.T, mode="r") if width > row_count else signed.T
    target = np.append(np.zeros(len(columns)), 1.0)
    system = np.vstack([columns, np.ones(row_count)])
    coefficients, residual = nnls(system, target, maxiter=100 * row_count)
    is_support = coefficients > 0
    if residual < _ZERO_RESIDUAL:
        return np.zeros(width), is_support
    normal = coefficients @ signed
    if residual < _SMALL_RESIDUAL:
        # That sum cancels down to its rounding errors, so solve for the plane itself.
        normal = np.linalg.lstsq(signed[is_support], np.ones(is_support.sum()), rcond=None)[0]
    return normal / (np.linalg.norm(normal) or 1.0), is_support
