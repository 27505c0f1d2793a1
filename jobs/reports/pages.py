"""Fills a template, with its plots inside the page."""

import base64
import io
from pathlib import Path

import jinja2
from matplotlib.axes import Axes
from matplotlib.figure import Figure

BLUE, ORANGE, GREY = "#0b62a4", "#c75b00", "#6b7280"


def write_page(path: Path, template: str, **values: object) -> None:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("jobs.reports", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    pages.filters["number"] = lambda value, form=",": "-" if value is None else format(value, form)
    path.write_text(pages.get_template(template).render(values), encoding="utf-8")


def new_plot(x_label: str, y_label: str, width: float = 4.2, height: float = 2.9) -> Axes:
    axes = Figure((width, height), layout="constrained").subplots()
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e5e7eb")
    axes.set_axisbelow(True)
    return axes


def as_image(axes: Axes) -> str:
    """The plot as a data URL."""
    assert isinstance(axes.figure, Figure)
    if axes.get_legend_handles_labels()[0]:
        axes.figure.legend(loc="outside upper right", ncols=3, frameon=False, fontsize="small")
    drawing = io.BytesIO()
    axes.figure.savefig(drawing, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(drawing.getvalue()).decode()
