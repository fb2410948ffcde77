"""Write docs/worked-examples.md and its pictures: python benchmarks/worked_examples [DATA]

DATA is a folder with regression/baseball.dat, regression/prostate.csv, glm/nmes1988.csv and
glm/wdbc.csv.
"""

import sys
from pathlib import Path

import denoeux
import mojzes_models
import mojzes_searches
from markup import DOCS, page

INTRODUCTION = """
combopt's methods come from two sets of lecture slides: Thierry Denœux's *Computational
statistics*, chapter 2 (2024), and Matej Mojzeš's *Integer Heuristic Optimization* (2017). This page
goes through their tables and figures. Where the data or the problem is not public, the same
analysis runs on a **stand-in**, to which the published numbers do not apply.

`python benchmarks/worked_examples DATA` writes this page; that folder's `__main__.py` lists the
data sets. Every run is seeded.
"""

data = Path(sys.argv[1]) if sys.argv[1:] else DOCS.parents[1] / "shared" / "data"
if not (data / "regression" / "baseball.dat").is_file():
    sys.exit(f"{data} does not hold the data sets.\n\n{__doc__}")
parts = ["# Worked examples", INTRODUCTION]
parts += [*denoeux.parts(data), *mojzes_searches.parts(), *mojzes_models.parts(data)]
(DOCS / "worked-examples.md").write_text(page(parts), "utf-8")
