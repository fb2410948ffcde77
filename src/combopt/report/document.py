"""A result as one web page that needs nothing else: no script, font or picture is fetched."""

import base64
import html
import io
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from combopt.formats.output import PathName, writable_path, write_text
from combopt.report.page import Part, as_html, printable

Picture = tuple[str, Any]
"""A caption, and a Matplotlib figure or one of its axes."""

_DOTS_PER_INCH, _PIXELS_PER_INCH = 192, 96
_FOOTER = "<footer>Made by combopt.</footer>"
_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
body {{ font: 16px/1.5 system-ui, sans-serif; color: #1c2530; background: #fff;
  max-width: 56rem; margin: 0 auto; padding: 1rem 1rem 2rem; }}
h1 {{ font-size: 1.5rem; border-bottom: 3px solid #1f5f8b; padding-bottom: .3rem; }}
h1 + div > p:first-child {{ font-weight: 600; }}
p, li {{ overflow-wrap: anywhere; }}
table {{ border-collapse: collapse; font-size: .9rem; font-variant-numeric: tabular-nums; }}
th, td {{ padding: .2rem min(.6rem, 1vw); vertical-align: top; }}
td {{ white-space: nowrap; }}
td:last-child[style$=left] {{ white-space: normal; min-width: 16rem; }}
th {{ border-bottom: 1px solid #1c2530; vertical-align: bottom; }}
tbody tr:nth-child(even) {{ background: #f1f4f7; }}
figure {{ margin: 2rem 0; break-inside: avoid; }}
img {{ max-width: 100%; }}
figcaption, footer {{ color: #55616e; font-size: .9rem; }}
</style>
</head>
<body>
<h1>{title}</h1>
{body}
{footer}
</body>
</html>
"""


def report_path(path: PathName) -> Path:
    """Only another report is ever replaced, so that no slip of the hand can cost a data file."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"a report's name must end in .html, which {str(path)!r} does not")
    file = writable_path(path)
    if file.exists() and file.stat().st_size and _FOOTER.encode() not in file.read_bytes():
        raise ValueError(f"{str(path)!r} exists and is not a report of combopt; give another name")
    return file


def _embedded(caption: str, drawing: Any) -> str:
    import matplotlib.pyplot as plt

    figure, image = drawing.figure, io.BytesIO()
    try:
        figure.savefig(image, format="png", dpi=_DOTS_PER_INCH)
    finally:
        plt.close(figure)
    text, width = html.escape(printable(caption)), round(figure.get_figwidth() * _PIXELS_PER_INCH)
    source = f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"
    return (
        f'<figure><img src="{source}" width="{width}" alt="{text}">'
        f"<figcaption>{text}</figcaption></figure>"
    )


def write_report(
    path: PathName, title: str, parts: Iterable[Part], pictures: Iterable[Picture]
) -> None:
    """`pictures` should draw each one only when asked for it, so that none opens a window."""
    import matplotlib.pyplot as plt

    file = report_path(path)
    with plt.ioff():
        body = "\n".join([as_html(parts), *(_embedded(*picture) for picture in pictures)])
    page = _PAGE.format(title=html.escape(printable(title)), body=body, footer=_FOOTER)
    write_text(file, page)
