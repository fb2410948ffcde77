"""A made-up table to try selection on."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def example_homes(rows: int = 400) -> dict[str, NDArray[Any]]:
    """House sales, always the same ones, as a dict of columns.

    Of the 19 other columns, log(price) depends only on area, age, baths, garage, station_km,
    school_score and district.
    """
    rng = np.random.default_rng(1)
    size, remoteness = rng.standard_normal((2, rows))

    def around(centre: Any, spread: float, least: float = 0, decimals: int = 0) -> NDArray[Any]:
        values = np.maximum(centre + spread * rng.standard_normal(rows), least).round(decimals)
        return np.asarray(values, float if decimals else int)

    homes = {
        "area": around(120 + 30 * size, 10, 30),
        "lot": around(500 + 90 * size + 80 * remoteness, 100, 60),
        "rooms": around(5 + 1.2 * size, 0.7, 1),
        "bedrooms": around(3 + 0.8 * size, 0.6, 1),
        "baths": around(1.8 + 0.5 * size, 0.5, 1),
        "floors": around(1.6 + 0.2 * size, 0.5, 1),
        "age": around(40 - 10 * remoteness, 18),
        "garage": around(1 + 0.3 * size + 0.2 * remoteness, 0.6),
        "fireplaces": around(0.5 + 0.2 * size, 0.6),
        "centre_km": around(9 + 3 * remoteness, 1, 0.2, 1),
        "station_km": around(2.5 + 0.8 * remoteness, 0.7, 0.1, 1),
        "park_km": around(1.5 - 0.2 * remoteness, 0.5, 0.1, 1),
        "school_score": around(65, 10),
        "noise_db": around(52 - 4 * remoteness, 4),
        "viewings": rng.poisson(np.exp(1.5 - 0.3 * remoteness)),
        "district": rng.choice(["east", "north", "south", "west"], rows),
        "heating": rng.choice(["electric", "gas", "heat pump"], rows),
        "garden": rng.choice(["no", "yes"], rows),
        "season": rng.choice(["autumn", "spring", "summer", "winter"], rows),
    }
    effects = {"area": 0.005, "age": -0.003, "baths": 0.06, "garage": 0.05, "station_km": -0.05}
    log_price = 11.6 + sum(effect * homes[name] for name, effect in effects.items())
    log_price += 0.005 * homes["school_score"] + 0.15 * (homes["district"] == "west")
    return {"price": np.exp(around(log_price, 0.12, 0, 6)).round(-2).astype(int), **homes}
