"""One self-contained HTML page about a fit."""

from latentzoo.plots.report.page import Page, report

__all__ = ["Page", "report"]
