"""An audit as one web page that works offline."""

from truelabel.audit.report.page import render, render_inline
from truelabel.audit.report.review import Handout

__all__ = ["Handout", "render", "render_inline"]
