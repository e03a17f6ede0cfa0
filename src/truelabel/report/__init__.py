"""An audit as one web page that works offline."""

from truelabel.report.page import render, render_inline
from truelabel.report.review import Handout

__all__ = ["Handout", "render", "render_inline"]
