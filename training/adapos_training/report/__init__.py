"""An evaluation as one HTML page that needs no other file. It uses Matplotlib and Jinja2, and no torch."""

from adapos_training.report.page import render_report

__all__ = ["render_report"]
