"""Reports and pictures, in which users' text must stay text."""

from html.parser import HTMLParser

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import combopt

matplotlib.use("agg")
NAMES = ["<script>alert(1)</script>", "[bold]", "$x$", "=1+1", r"$\nonsense{$"]


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text, self.sources = [], "", []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(60, 5)), columns=NAMES)
    return frame.assign(y=frame.sum(axis=1) + rng.normal(size=60) / 4)


def test_a_report_is_self_contained_and_inert(table, tmp_path, run):
    table.to_csv(tmp_path / "t.csv", index=False)
    arguments = ["--response", "y", "--stability", "3", "--report", tmp_path / "r.html"]
    _, out, _ = run("select", tmp_path / "t.csv", *arguments)
    page = Page((tmp_path / "r.html").read_text("utf-8"))
    assert all(name in page.text and name in out for name in NAMES)
    assert "script" not in page.tags and not plt.get_fignums()
    assert [source[:22] for source in page.sources] == ["data:image/png;base64,"] * 8


@pytest.mark.parametrize(
    ("name", "cause"), [("t.csv", "must end in .html"), ("none/r.html", "folder does not exist")]
)
def test_a_bad_destination_is_refused_before_the_work(table, tmp_path, run, name, cause):
    table.to_csv(tmp_path / "t.csv", index=False)
    before = (tmp_path / "t.csv").read_bytes()
    code, out, err = run("select", "t.csv", "--response", "y", "--report", name)
    assert code == 2 and cause in err and not out
    assert (tmp_path / "t.csv").read_bytes() == before


@pytest.mark.parametrize("kind", ["models", "importance", "stability"])
def test_pictures_draw_names_as_they_are(table, kind):
    figure = combopt.select(table, "y").plot(kind)
    figure.canvas.draw()
    assert {label.get_text() for label in figure.axes[-1].get_yticklabels()} == set(NAMES)
    plt.close(figure)


def test_score_against_size_shows_the_best_of_each_size(table):
    best, sizes = combopt.select(table, "y", top=1), combopt.select_by_size(table, "y")
    figure = best.plot("size")
    line = figure.axes[0].lines[0]
    assert list(line.get_xdata()) == list(range(6))
    assert line.get_ydata() == pytest.approx([model.score - best.score for model in sizes])
    plt.close(figure)


def test_every_result_reports(table, tmp_path):
    runs = combopt.RunLengths(successes=[1, 3, 3, 4], runs=10, cutoff=4)
    results = [
        combopt.select(table, "y", criterion="press", max_terms=0),
        combopt.select_by_size(table, "y"),
        combopt.minimize(lambda x: x.sum(), combopt.Bits(3)),
        combopt.Study({NAMES[0]: runs, NAMES[4]: combopt.RunLengths([], runs=2, cutoff=4)}),
    ]
    for result in results:
        result.report(tmp_path / "r.html")
        page = Page((tmp_path / "r.html").read_text("utf-8"))
        assert page.sources and "script" not in page.tags + Page(result._repr_html_()).tags
