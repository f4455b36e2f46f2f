"""The margin perceptron: it also corrects a sample that is right by too little."""

from numpy.typing import NDArray


def margin_perceptron(
    weights: NDArray, point: NDArray, label: float, lr: float, margin: float = 1.0
) -> NDArray | None:
    if label * (weights @ point) <= margin:
        return weights + lr * label * point
    return None
