import csv

import numpy as np
import pytest

from combopt.formats.output import write_csv


def test_text_that_looks_like_a_formula_stays_text(tmp_path):
    cells = ["=1+1", " @x", "-2+3", "+A1", "\t=1", "-2.5", "a\r=1", 'b,"c"']
    write_csv(tmp_path / "out.csv", {"=name": cells, "n": -np.arange(8)})
    with (tmp_path / "out.csv").open(newline="") as file:
        names, numbers = zip(*csv.reader(file), strict=True)
    assert names == ("'=name", "'=1+1", "' @x", "'-2+3", "'+A1", "'\t=1", *cells[5:])
    assert numbers[:3] == ("n", "0", "-1")


def test_the_input_is_never_overwritten(tmp_path):
    source, alias = tmp_path / "in.csv", tmp_path / "alias.csv"
    source.write_text("data")
    alias.symlink_to(source)
    for path in (source, alias):
        with pytest.raises(ValueError, match="is the input file"):
            write_csv(path, {"a": [1]}, source=source)
    assert source.read_text() == "data"
