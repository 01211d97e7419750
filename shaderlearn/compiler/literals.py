"""Numbers as GLSL constants."""

from collections.abc import Iterable

import numpy as np

from ..checks import FLOAT32_MAX, FLOAT32_TINY


def format_float(value: float) -> str:
    """The shortest literal that round-trips as float32."""
    if not abs(value) <= FLOAT32_MAX:
        raise ValueError(f"the model holds the number {value:g}, which float32 cannot")
    # GPUs flush subnormal numbers to zero, and some compilers reject them.
    single = np.float32(value if abs(value) >= FLOAT32_TINY else 0.0)
    if single == 0 or 1e-4 <= abs(single) < 1e9:
        return np.format_float_positional(single, trim="0")
    return np.format_float_scientific(single, trim="0", exp_digits=1)


def format_floats(values: Iterable[float]) -> str:
    return ",".join(map(format_float, values))


def format_vector(values: np.ndarray) -> str:
    return f"vec{len(values)}({format_floats(values)})"


def format_matrix(columns: np.ndarray, by_columns: bool) -> str:
    """Godot builds a matrix only from vectors. Elsewhere the bare numbers are shorter."""
    return f"mat4({','.join(map(format_vector if by_columns else format_floats, columns))})"
