"""Made-up tables to try selection on."""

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


def example_patients(rows: int = 600) -> dict[str, NDArray[Any]]:
    """A made-up cancer cohort, always the same one, with each patient's `months` and `died`.

    The hazard depends only on treatment, age, stage, log(marker) and smoker.
    """
    rng = np.random.default_rng(2)
    stage = rng.choice(3, rows, p=[0.35, 0.4, 0.25])
    patients: dict[str, NDArray[Any]] = {
        "hospital": np.array([f"H{number:02}" for number in rng.integers(1, 41, rows)]),
        "treatment": rng.choice(["control", "new"], rows),
        "age": rng.normal(63, 10, rows).round(),
        "sex": rng.choice(["female", "male"], rows),
        "stage": np.array(["I", "II", "III"])[stage],
        "marker": np.exp(rng.normal(1.5 + 0.3 * stage, 0.7)).round(1),
        "size_mm": np.exp(rng.normal(3 + 0.2 * stage, 0.35)).round(),
        "albumin": rng.normal(40 - stage, 4).round(),
        "bmi": rng.normal(26, 4, rows).round(1),
        "smoker": rng.choice(["no", "yes"], rows, p=[0.7, 0.3]),
        "diabetes": rng.choice(["no", "yes"], rows, p=[0.85, 0.15]),
    }
    risk = 0.03 * (patients["age"] - 63) + 0.45 * stage + 0.5 * np.log(patients["marker"])
    risk += 0.35 * (patients["smoker"] == "yes") - 0.4 * (patients["treatment"] == "new")
    death, end = 200 * rng.weibull(1.2, rows) * np.exp(-risk / 1.2), rng.uniform(24, 84, rows)
    return patients | {"months": np.ceil(np.minimum(death, end)), "died": (death < end).astype(int)}
