"""An audit as one web page that works offline."""

from truelabel.audit.report.page import render, render_inline

__all__ = ["render", "render_inline"]
