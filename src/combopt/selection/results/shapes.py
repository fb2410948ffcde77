"""Saying which columns a model takes as curved or straight, where `expand` offered both."""

from combopt.report.wording import listed
from combopt.selection.design.design import Design
from combopt.selection.formula.syntax import label


def shapes_in_words(design: Design, chosen: tuple[str, ...]) -> list[str]:
    shapes: dict[str, list[str]] = {"Curved": [], "Straight": [], "Absent": []}
    for curve, column in design.curves.items():
        name = label(column)
        shape = "Curved" if label(curve) in chosen else "Straight" if name in chosen else "Absent"
        shapes[shape].append(name)
    sentences = [f"{shape}: {listed(names, 30)}." for shape, names in shapes.items() if names]
    return [" ".join(sentences)] if sentences else []
