"""The page's paragraphs, tables and pictures as Markdown."""

import io
import math
import textwrap
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image

DOCS = Path(__file__).resolve().parents[2] / "docs"
plt.switch_backend("agg")


def page(parts):
    def written(part):
        if part[0] in "|#!":
            return part
        paragraphs = (" ".join(text.split()) for text in part.strip().split("\n\n"))
        return "\n\n".join(textwrap.fill(text, 100, break_on_hyphens=False) for text in paragraphs)

    return "\n\n".join(map(written, parts)) + "\n"


def number(value, decimals=0):
    if not math.isfinite(value):
        return "–" if math.isnan(value) else "∞"
    return f"{value:,.{decimals}f}".replace("-", "−")


def verdict(agrees):
    return "agrees" if agrees else "**mismatch**"


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    cells = ([cell if isinstance(cell, str) else number(cell) for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def panels(count):
    return plt.subplots(
        1, count, figsize=(4.6 * count + 2 * (count == 1), 3.7), layout="constrained"
    )


def picture(figure, name, description):
    """Save `figure` with few colours, which keeps it small."""
    drawn = io.BytesIO()
    figure.savefig(drawn, dpi=80)
    plt.close(figure)
    (DOCS / "images").mkdir(exist_ok=True)
    image = Image.open(drawn).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE)
    image.save(DOCS / "images" / f"{name}.png", optimize=True)
    return f"![{description}](images/{name}.png)"
