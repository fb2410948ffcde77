"""Colours that tell groups apart."""

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import hsv_to_rgb
from numpy.typing import NDArray

_GOLDEN = (5**0.5 - 1) / 2


def palette(count: int) -> NDArray[np.float64]:
    """So many RGB rows: Matplotlib's usual ten, or else hues spread by the golden angle."""
    if count <= 10:
        return np.array(colormaps["tab10"](np.arange(10)))[:count, :3]
    at = np.arange(count)
    return hsv_to_rgb(np.c_[at * _GOLDEN % 1, 0.85 - 0.35 * (at % 2), 0.95 - 0.15 * (at % 3)])
