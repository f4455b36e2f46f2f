"""How the loop calls a learner: through a function pointer, so one compiled loop serves all.

A step gets the addresses of a frame, the parameters, the weights, the points, its state, and a
buffer for new weights. It returns τ, to add τ · point to the weights, or it fills the buffer and
sets the frame's `outcome` to PROPOSED_WEIGHTS.
"""

import ctypes

import numpy as np

STEP_POINTER = ctypes.CFUNCTYPE(ctypes.c_double, *[ctypes.c_void_p] * 6)

RETURNED_STEP_SIZE, PROPOSED_WEIGHTS, FAILED = range(3)

FRAME_DTYPE = np.dtype(
    [
        ("random_key", np.uint64),  # `rng` views the first two fields as an array
        ("draw_count", np.uint64),
        ("learning_rate", np.float64),
        ("net", np.float64),
        ("error", np.float64),
        ("square", np.float64),
        ("weights_square", np.float64),
        ("sample_weight", np.float64),
        ("step", np.int64),
        ("epoch", np.int64),
        ("modifications", np.int64),
        ("weight_count", np.int64),
        ("point_count", np.int64),  # the parameters end with each point's label and `wrong`
        ("outcome", np.int64),
        ("shrink", np.float64),  # set by a learner that shrinks the weights
    ],
    align=True,
)
